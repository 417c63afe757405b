"""`python:MODULE:FACTORY`: a user's own learner. docs/reference/learner.md gives the protocol."""

import copy
import inspect
import io
import math
import numbers
import pickle
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from pmt_ray.agents.learners.protocol import Diverged, Frozen, Horizons, horizon_of, tells_of_divergence
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.actions import BadAction, fitted, plain_action
from pmt_ray.policies.callables import Function
from pmt_ray.policies.own import OwnPolicy
from pmt_ray.policies.protocol import Loading, Player

_CHECKED_ACTIONS = 100
_ARGUMENTS = {
    "act": ["observation"],
    "learn": ["observation", "action", "reward", "next_observation", "terminated", "truncated"],
    "policy": [],
}
_PROTOCOL = (
    "It is made as FACTORY(observation_space, action_space, rng, **settings), and needs act(observation), "
    "learn(observation, action, reward, next_observation, terminated, truncated) and policy()."
)


@dataclass(frozen=True)
class OwnAlgorithm:
    factory: Callable[..., Any]

    def source_of(self, folder: str) -> str:
        return f"pickle:{folder}/policy.pkl"

    def count_envs(self, settings: Mapping[str, Any]) -> int:
        return 1

    def make(self, envs: Sequence[gym.Env], steps: int, seed: int, settings: Mapping[str, Any]) -> "OwnLearner":
        (env,) = envs
        env.action_space.seed(seed + 1)
        # A generator with the environment's own seed would draw the same numbers as it does.
        rng = np.random.default_rng([seed, 1])
        agent = self.factory(env.observation_space, env.action_space, rng, **copy.deepcopy(settings))
        if missing := [name for name in _ARGUMENTS if not callable(getattr(agent, name, None))]:
            raise ValueError(f"it has no method {missing[0]}. {_PROTOCOL}")
        for name, arguments in _ARGUMENTS.items():
            _check_signature(getattr(agent, name), name, arguments)
        return OwnLearner(agent, env, steps, seed)


def _check_signature(method: Callable[..., Any], name: str, arguments: Sequence[str]) -> None:
    try:
        # A decorator may supply arguments, so what counts is what its wrapper takes.
        signature = inspect.signature(method, follow_wrapped=False)
    except (TypeError, ValueError):  # A compiled function may not tell its signature.
        return
    try:
        signature.bind(*arguments)
    except TypeError as error:
        raise ValueError(
            f"its method {name}({', '.join(signature.parameters)}) cannot be called as pmt-ray calls it ({error}). "
            f"Define it as {name}({', '.join(['self', *arguments])})."
        ) from error


class OwnLearner:
    def __init__(self, agent: Any, env: gym.Env, steps: int, seed: int):
        self._agent, self._env, self._steps_left, self._seed = agent, env, steps, seed
        self._observation: Any = None
        self._checks_left = _CHECKED_ACTIONS
        # Any that it starts with are its own marks, as of a slot not yet filled.
        self._nans = _pickled(agent, np.isnan)[1]
        self._non_finite = _pickled(agent, _is_not_finite)[1]
        discount, rollout, buffer = (_number(agent, name) for name in ("gamma", "n_steps", "buffer_size"))
        self.horizons = Horizons(horizon_of(discount), rollout, buffer)

    def train(self, should_pause: Callable[[], bool]) -> None:
        agent, env, space = self._agent, self._env, self._env.action_space
        if self._observation is None:
            self._observation, _ = env.reset(seed=self._seed)
        try:
            while self._steps_left and not should_pause():
                action = agent.act(self._observation)
                taken = plain_action(action)
                if isinstance(space, gym.spaces.Box):  # as its frozen policy's will be
                    taken = np.clip(taken, space.low, space.high)
                if self._checks_left:
                    self._check(taken)
                following, reward, terminated, truncated, _ = env.step(taken)
                agent.learn(self._observation, action, reward, following, terminated, truncated)
                self._observation = env.reset()[0] if terminated or truncated else following
                self._steps_left -= 1
        except (InputError, Diverged):
            raise
        except Exception as error:  # Numbers that have blown up may raise anything.
            if tells_of_divergence(error) or _pickled(agent, _is_not_finite)[1] > self._non_finite:
                raise Diverged from error
            raise

    def frozen(self) -> Frozen:
        return partial(_player, self.files()["policy.pkl"])

    def files(self) -> dict[str, bytes]:
        """The policy as a pickle. That freezes it, even if it still reads the agent's weights or generator."""
        if not callable(policy := self._agent.policy()):
            raise ValueError(f"policy() must return a function from an observation to an action, not {policy!r}.")
        content, nans = _pickled(policy, np.isnan)
        if nans > self._nans:  # The largest of some NaNs would pass for a choice.
            raise Diverged
        return {"policy.pkl": content}

    def _check(self, action: Any) -> None:
        """Refuse an action outside the space. A task need not check, and may just pay nothing for such an action."""
        self._checks_left -= 1
        strays = [action] if action is None else []
        with suppress(BadAction):  # The environment tells of NaN.
            fitted([action], self._env.action_space, strays.append)
        if strays:
            raise InputError(f"act gave {reprlib.repr(action)}, which is no action of {self._env.action_space}.")


def _is_not_finite(values: Any) -> Any:
    return ~np.isfinite(values)


def _pickled(thing: Any, is_counted: Callable[[Any], Any]) -> tuple[bytes, int]:
    """The pickle of `thing`, and the number of floats in its arrays and tensors of which `is_counted` holds."""
    torch, count = sys.modules.get("torch"), 0

    class Counter(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            nonlocal count
            if torch and isinstance(value, torch.Tensor) and value.is_floating_point():
                count += int(is_counted(value.detach().double().numpy()).sum())
            elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f":
                count += int(is_counted(value).sum())
            return super().reducer_override(value)

    try:
        Counter(file := io.BytesIO()).dump(thing)
    except Exception as error:  # Each kind of handle refuses in its own way.
        raise ValueError(
            f"it cannot be pickled ({error}), so it could not be saved at a checkpoint. Leave open files and the like "
            "out of it, or give it a __getstate__."
        ) from error
    return file.getvalue(), count


def _number(agent: Any, name: str) -> float:
    value = getattr(agent, name, None)
    return float(value) if isinstance(value, numbers.Real) else math.nan


def _player(content: bytes, task: Task, loading: Loading) -> Player:
    return Player(task, OwnPolicy(Function(pickle.loads(content)), "", task.action_space), "policy()")
