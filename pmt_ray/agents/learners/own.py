"""`python:MODULE:FACTORY`: a user's own learner. docs/learner.md gives the protocol."""

import copy
import math
import numbers
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from pmt_ray.agents.learners.protocol import Diverged, Frozen, Horizons, horizon_of
from pmt_ray.envs.constants import Constants
from pmt_ray.envs.tasks import Task
from pmt_ray.policies.callables import Function, plain_action
from pmt_ray.policies.own import OwnPolicy
from pmt_ray.policies.protocol import Loading, Player

_PROTOCOL = (
    "It is made as FACTORY(observation_space, action_space, rng, **settings), and needs act(observation), "
    "learn(observation, action, reward, next_observation, terminated, truncated) and policy()."
)


@dataclass(frozen=True)
class OwnAlgorithm:
    factory: Callable[..., Any]
    fingerprint: str
    constants: Constants  # that its code reads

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
        if missing := [name for name in ("act", "learn", "policy") if not callable(getattr(agent, name, None))]:
            raise ValueError(f"it has no method {missing[0]}. {_PROTOCOL}")
        return OwnLearner(agent, env, steps, seed)


class OwnLearner:
    resumes_exactly = True

    def __init__(self, agent: Any, env: gym.Env, steps: int, seed: int):
        self._agent, self._env, self._steps_left, self._seed = agent, env, steps, seed
        self._observation: Any = None
        discount, rollout, buffer = (_number(agent, name) for name in ("gamma", "n_steps", "buffer_size"))
        self.horizons = Horizons(math.nan if math.isnan(discount) else horizon_of(discount), rollout, buffer)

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
                following, reward, terminated, truncated, _ = env.step(taken)
                agent.learn(self._observation, action, reward, following, terminated, truncated)
                self._observation = env.reset()[0] if terminated or truncated else following
                self._steps_left -= 1
        except (FloatingPointError, OverflowError) as error:
            raise Diverged from error

    def frozen(self) -> Frozen:
        return partial(_player, self.files()["policy.pkl"])

    def files(self) -> dict[str, bytes]:
        """A copy, so that it is frozen even if it still reads the agent's weights, or draws from its generator."""
        if not callable(policy := self._agent.policy()):
            raise ValueError(f"policy() must return a function from an observation to an action, not {policy!r}.")
        return {"policy.pkl": cloudpickle.dumps(policy)}


def _number(agent: Any, name: str) -> float:
    value = getattr(agent, name, None)
    return float(value) if isinstance(value, numbers.Real) else math.nan


def _player(content: bytes, task: Task, loading: Loading) -> Player:
    return Player(task, OwnPolicy(Function(pickle.loads(content)), "", task.action_space), "of the learner")
