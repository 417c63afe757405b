"""`python:MODULE:FACTORY[:PATH]`: a user's own policy. docs/reference/policies.md gives the protocol."""

import inspect
import io
import itertools
import random
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Env, Space

from pmt_ray.envs.interface import as_number, copied, restart
from pmt_ray.envs.modules import users_factory
from pmt_ray.envs.provenance import sources_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.live import Live
from pmt_ray.policies.actions import can_be_clipped, fitted
from pmt_ray.policies.protocol import Loading, Memory, Player, Rngs
from pmt_ray.snapshot import Snapshot

_TRIAL_STEPS = 100
ACT = "act(observations, memories, rngs)"


@dataclass(frozen=True, eq=False)
class OwnPolicy:
    """A `Policy` around a user's object, `theirs`, whose actions it holds to their space."""

    theirs: Any
    fingerprint: str
    action_space: Space
    strays: deque[Any] = field(default_factory=lambda: deque(maxlen=1))  # its latest action that was not in the space

    @property
    def exact_in_any_batch(self) -> bool:
        return getattr(self.theirs, "exact_in_any_batch", False) is True

    def act(self, observations: Sequence[Any], _: Sequence[int], rngs: Rngs, memories: Sequence[Memory]) -> Any:
        actions = self.theirs.act(list(observations), memories, rngs)
        if not hasattr(actions, "__len__") or len(actions) != len(observations):
            raise ValueError(f"act must return a list with an action for each of its {len(observations)} observations")
        return fitted(actions, self.action_space, self.strays.append)


def load_own_player(source: str, module: str, name: str, path: Path | None, task: Task, loading: Loading) -> Player:
    factory = users_factory(module, name, loading.folder)
    if path and not path.exists():
        raise InputError(f"{path} does not exist. Correct the path at the end of {source}.")
    takes = inspect.signature(factory).parameters
    if loading.actions and "actions" not in takes:
        raise InputError(f"{source} has no parameter actions, so it cannot be made {loading.actions}. Remove that key.")
    options = {key: value for key in ("actions", "device") if key in takes and (value := getattr(loading, key))}
    advice = ""
    try:
        task = task.wrapped_by(factory.wrap) if hasattr(factory, "wrap") else task
        with task.make() as env:
            advice = _how_it_is_called(factory, name, path)
            theirs = factory(env, *([path] if path else []), **options)
        if not hasattr(theirs, "act"):
            raise TypeError(f"{name} must return an object with the method {ACT}")
        advice = ""
        if callable(theirs.act) and not takes_a_batch(theirs.act):
            raise TypeError(
                f"its method is act{inspect.signature(theirs.act)}, but must be {ACT}. Each argument has an item for "
                "each environment of a batch, and act returns a list with an action for each"
            )
        if hasattr(theirs, "wrap") and not task.wrap:
            raise TypeError(f"wrap must belong to {name} itself, because it is used before the policy is made")
        code = sources_of({module, type(theirs).__module__}, [factory, type(theirs)])
        file = path.read_bytes() if path and path.is_file() else None
        # Rollouts that were stored without clipping must not be reused, and only a bounded Box can have any.
        clipping = ["clipped"] if can_be_clipped(task.action_space) else []
        policy = OwnPolicy(theirs, digest(name, options, code, file, _content(theirs), *clipping), task.action_space)
    except Exception as error:  # The user's code may raise anything.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if place.filename == __file__ else f" ({place.filename}, line {place.lineno})"
        raise InputError(
            f"{source} could not be made for {task.spec.id}: {type(error).__name__}: {error}{where}.{advice}"
        ) from error
    return own_player(source, policy, task, loading.actions, options.get("device", "cpu"))


def takes_a_batch(act: Callable[..., Any]) -> bool:
    """Whether a method `act` can be called with the protocol's three arguments."""
    try:
        inspect.signature(act, follow_wrapped=False).bind([], [], [])
    except TypeError:
        return False
    except ValueError:  # Compiled code may show no signature.
        pass
    return True


def _how_it_is_called(factory: Callable[..., Any], name: str, path: Path | None) -> str:
    """Advice for a factory that fails. A function whose first parameter is no `env` may be the policy itself."""
    call = f" It is called once, as {name}(env{', path' if path else ''}), to make the policy."
    first = next(iter(inspect.signature(factory).parameters), "env")
    if "env" in first or isinstance(getattr(factory, "func", factory), type):
        return call
    return (
        f"{call} If {name} is a function from an observation to an action, add this class to its module, and name "
        f"Policy in place of {name}:\n"
        "class Policy:\n"
        "    def __init__(self, env): pass\n"
        f"    def act(self, observations, memories, rngs): return [{name}(each) for each in observations]"
    )


def own_player(source: str, policy: OwnPolicy, task: Task, actions: str | None, device: str = "cpu") -> Player:
    """The player of a user's policy, with a warning if clipping its actions changes the task's rewards."""
    warnings = []
    # The driver may have no GPU.
    if can_be_clipped(task.action_space) and device == "cpu" and _clipping_matters(copier(policy.theirs, source), task):
        warnings.append(
            f"{source} gives actions outside {task.action_space}. They are clipped to it, as Stable-Baselines3 would, "
            f"and that changes the rewards of {task.spec.id}. If they are meant as they are, widen the action space."
        )
    return Player(task, policy, source, warnings=tuple(warnings), actions=actions, device=device)


def copier(policy: Any, source: str) -> Callable[[], Any]:
    """A function that gives copies of a policy as it is now. Copies are needed because acting may change a policy."""
    return (
        snapshot_of(policy).copy if isinstance(source, Live) else partial(cloudpickle.loads, cloudpickle.dumps(policy))
    )


def snapshot_of(policy: Any, *shares: type) -> Snapshot:
    """A snapshot whose copies share any SB3 model that the policy holds, and any object of the types `shares`.

    Acting does not change a model, and its buffer may hold gigabytes.
    """
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    return Snapshot(policy, (*shares, sb3.BaseAlgorithm, sb3.VecEnv) if sb3 else shares)


def _clipping_matters(copy: Callable[[], Any], task: Task) -> bool:
    """Whether a short rollout earns other rewards with clipping than without. Many environments clip for themselves."""
    was_clipped = False
    with suppress(Exception), task.make() as env:  # The real rollout will tell of any error.
        clipped, changes = zip(*itertools.islice(_steps(copy(), env, clips=True), _TRIAL_STEPS), strict=True)
        if was_clipped := any(changes):
            free = [reward for reward, _ in itertools.islice(_steps(copy(), env, clips=False), _TRIAL_STEPS)]
            return not np.abs(np.subtract(free, clipped)).sum() <= 1e-3 * np.abs(clipped).sum()
    return was_clipped


def _steps(policy: Any, env: Env, clips: bool) -> Iterator[tuple[float, bool]]:
    """Each reward, and whether its action was clipped."""
    rng, memory = np.random.default_rng(0), Memory()
    observation, _ = restart(env, seed=0)
    while True:
        given = policy.act([copied(observation)], [memory], [rng])
        actions = fitted(given, env.action_space) if clips else given
        observation, reward, terminated, truncated, _ = env.step(actions[0])
        yield as_number(reward), actions is not given
        if terminated or truncated:
            observation, memory = restart(env)[0], {}


def state_of(policy: Any) -> bytes:
    """Bytes that change when the policy does. They leave out random generators, and spaces, which hold generators."""
    return _content(policy, (np.random.Generator, np.random.RandomState, random.Random, Space))


def _content(policy: Any, left_out: tuple[type, ...] = ()) -> bytes:
    """A pickle of the policy that is the same in every process, without objects of the types `left_out`.

    It covers weights wherever they were read from, and making it proves that the policy can travel to a worker.
    """
    torch = sys.modules.get("torch")

    class ByContent(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if isinstance(value, left_out):
                return ""
            # A tensor's own pickle holds its address, and a set's order changes between processes.
            if torch and isinstance(value, torch.Tensor):
                return digest(np.asarray(value.detach().cpu().double()))
            return digest(sorted(map(repr, value))) if isinstance(value, set | frozenset) else None

    buffer = io.BytesIO()
    ByContent(buffer).dump(policy)
    return buffer.getvalue()
