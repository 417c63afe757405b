"""A policy given as a function from an observation to an action, or as any object with SB3's `predict`."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Env, spaces

from pmt_ray.envs.interface import copied, restart
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.live import Live
from pmt_ray.policies.actions import plain_action
from pmt_ray.policies.own import ACT, OwnPolicy, own_player, snapshot_of, takes_a_batch
from pmt_ray.policies.protocol import Loading, Memory, Player, Rngs

_FORMS = (
    "A policy is an SB3 model, an object with SB3's predict, a function from an observation to an action, or a name "
    "such as sb3:PATH or python:MODULE:FACTORY."
)


@dataclass(frozen=True)
class Function:
    given: Any

    def act(self, observations: Sequence[Any], memories: Sequence[Memory], rngs: Rngs) -> list[Any]:
        return [plain_action(self.given(observation)) for observation in observations]


@dataclass(frozen=True)
class Predictor:
    """Calls `predict` for one environment at a time, so that each has its own state."""

    given: Any
    keywords: frozenset[str]  # those of SB3's that it takes
    is_sampled: bool
    takes_batches: bool

    def act(self, observations: Sequence[Any], memories: Sequence[Memory], rngs: Rngs) -> list[Any]:
        actions = map(self.predict, observations, memories)
        return [plain_action(action[0] if self.takes_batches else action) for action in actions]

    def predict(self, observation: Any, memory: Memory) -> Any:
        usual = {"state": memory.get("state"), "episode_start": np.array([not memory])}
        usual["deterministic"] = not self.is_sampled
        seen = _batch_of(observation) if self.takes_batches else observation
        answer = self.given.predict(seen, **{key: usual[key] for key in self.keywords})
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise TypeError("predict must return a pair, the action and the next state")
        action, memory["state"] = answer
        return action


def load_callable_player(source: Live, task: Task, loading: Loading) -> Player:
    given = source.given
    if isinstance(given, type) or not (hasattr(given, "predict") or callable(given)):
        raise InputError(
            f"{source} is {'a class' if isinstance(given, type) else 'not a policy'}. {_what_to_give(given)}"
        )
    with task.make() as env:
        observation, _ = restart(env, seed=0)
    try:
        theirs = _predictor(source, task, observation, loading) if hasattr(given, "predict") else Function(given)
        (action,) = snapshot_of(theirs).copy().act([copied(observation)], [{}], [])
    except Exception as error:  # The user's code may raise anything.
        raise InputError(
            f"{source} could not act on {task.spec.id}: {type(error).__name__}: {error}. {_what_to_give(given)}"
        ) from error
    if hasattr(action, "act"):
        raise InputError(f"{source} makes a policy, and is not one itself. Give its name as text: {_name_for(given)}.")
    if isinstance(action, tuple) and not isinstance(task.action_space, spaces.Tuple) and _ends_in_a_state(action):
        raise InputError(f"{source} returns a pair, as predict does. Give the model itself, or return only the action.")
    can_choose = isinstance(theirs, Predictor) and "deterministic" in theirs.keywords
    if loading.actions and not can_choose:
        raise InputError(f"{source} takes no deterministic, so it cannot be made {loading.actions}. Remove actions.")
    actions = loading.actions_on(task) if can_choose else None
    player = own_player(source, OwnPolicy(theirs, digest("live", source, actions), task.action_space), task, actions)
    doubt = (
        f"{source} looks into an environment that it holds. Visits run on other instances, so what it sees there is "
        "not the state that it acts in. If it needs that state, put it in the observation."
    )
    return replace(player, warnings=(*player.warnings, doubt)) if _needs_an_env(theirs, observation) else player


def _what_to_give(given: Any) -> str:
    """Advice on something that cannot act as it is given."""
    if not callable(act := getattr(given, "act", None)) or hasattr(given, "predict"):
        return _FORMS
    if not isinstance(given, type) and not takes_a_batch(act):
        return f"If its method act takes an observation and returns an action, give that method. {_FORMS}"
    name = _name_for(given if isinstance(given, type) else type(given))
    return (
        f"A class with the method {ACT} is given by name, in the form python:MODULE:FACTORY. Write {name}, "
        "and it is made as FACTORY(env) for each task."
    )


def _name_for(factory: Any) -> str:
    name = getattr(factory, "__qualname__", "")
    return f'"python:{factory.__module__}:{name}"' if name.isidentifier() else '"python:MODULE:FACTORY"'


def _needs_an_env(theirs: Function | Predictor, observation: Any) -> bool:
    """Whether the policy looks into an environment that it holds: it fails once that has nothing but its spaces."""

    def bare(part: Any) -> Any:
        if not isinstance(part, Env):
            return part
        shell = SimpleNamespace(action_space=part.action_space, observation_space=part.observation_space)
        return SimpleNamespace(**vars(shell), unwrapped=shell)

    try:
        snapshot_of(theirs, Env).copy(bare).act([observation], [{}], [])
    except Exception:  # It has just acted on this observation, so nothing else can be the cause.
        return True
    return False


def _predictor(source: Live, task: Task, observation: Any, loading: Loading) -> Predictor:
    """A `Predictor` that calls `predict` in the way that it can be called.

    SB3's own `predict` takes one observation or a batch. Others take only one of those, and a trial tells which.
    """
    takes = inspect.signature(source.given.predict).parameters
    passes_on = any(parameter.kind == parameter.VAR_KEYWORD for parameter in takes.values())
    keywords = frozenset(key for key in ("state", "episode_start", "deterministic") if passes_on or key in takes)
    settings = source.given, keywords, loading.actions_on(task) == "sampled"
    try:
        action = snapshot_of(Predictor(*settings, takes_batches=True)).copy().predict(copied(observation), {})
        return Predictor(*settings, takes_batches=np.shape(action) == (1, *task.action_space.shape))  # type: ignore[misc]
    except Exception:  # If a single observation fails too, that error is told.
        return Predictor(*settings, takes_batches=False)


def _ends_in_a_state(answer: tuple[Any, ...]) -> bool:
    return len(answer) == 2 and isinstance(answer[1], tuple | None)


def _batch_of(observation: Any) -> Any:
    if isinstance(observation, Mapping):
        return {key: _batch_of(part) for key, part in observation.items()}
    return np.asarray(observation)[None]
