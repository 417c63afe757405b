"""One of a learner's environments. It keeps the score, and enough of its past to be made again after a kill.

A simulator's state can seldom be pickled. So this notes its resets and actions, and a copy plays them again.
"""

import copy
import math
import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from pmt_ray.agents.learners.protocol import Diverged
from pmt_ray.envs.interface import as_number, copied
from pmt_ray.envs.switcher import Rules, Switcher
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError

_ACTIONS_IN_A_PACK = 4096
# Tuples, because a union would be built anew at each step.
_NUMPY, _REAL, _MUTABLE = (np.ndarray, np.generic), (np.ndarray, float, np.floating), (np.ndarray, list, dict)


class TrainingEnv(gym.Env):
    def __init__(self, tasks: Sequence[Task], labels: Sequence[str], rules: Rules):
        self._recipe, self._labels, self.switcher = (tasks, rules), labels, Switcher(tasks, rules)
        # Learners seed these, and draw from them.
        self.observation_space, self.action_space = copy.deepcopy((tasks[0].observation_space, tasks[0].action_space))
        self.before_step: Callable[[], None] | None = None
        self.steps, self.reward = 0, 0.0
        self.first_rewards: dict[int, float] = {}  # by task
        self.rewards_vary = False  # within any one task
        self._resets: list[tuple[int, int | None]] = []  # each one's step and seed
        self._packs: list[bytes] = []
        self._actions: list[Any] = []
        self._observation: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._resets.append((self.steps, seed))
        observation, info = self.switcher.reset(seed=seed)
        self._observation = observation
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.before_step:
            self.before_step()
        if isinstance(action, _REAL) and not np.isfinite(action).all():
            raise Diverged
        self._note(action)
        self._observation, paid, terminated, truncated, info = self.switcher.step(action)
        if not math.isfinite(reward := as_number(paid)):
            raise InputError(
                f"The task {self._labels[self.switcher.task]} gave the reward {reward} in training. A reward rate "
                "needs finite rewards: mend the environment or its kwargs."
            )
        self.steps += 1
        self.reward += reward
        self.rewards_vary |= self.first_rewards.setdefault(self.switcher.task, reward) != reward
        return self._observation, reward, bool(terminated), bool(truncated), info

    def close(self) -> None:
        self.switcher.close()

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or self.switcher.has_wrapper_attr(name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name) if hasattr(self, name) else self.switcher.get_wrapper_attr(name)

    def __getstate__(self) -> dict[str, Any]:
        self._pack()
        return vars(self) | {"switcher": Switcher(*self._recipe), "before_step": None}

    def catch_up(self) -> bool:
        """Play a copy's past again, and give whether it came to the same point. Call it before any other use."""
        seeds: dict[int, list[int | None]] = defaultdict(list)
        for step, seed in self._resets:
            seeds[step].append(seed)
        actions = chain.from_iterable(map(pickle.loads, self._packs))
        observation, has_ended, reward = None, False, 0.0
        for step in range(self.steps + 1):
            # A task that plays otherwise may end an episode where it did not before.
            for seed in seeds.get(step) or [None] * (has_ended and step < self.steps):
                observation, has_ended = self.switcher.reset(seed=seed)[0], False
            if step < self.steps:
                observation, paid, terminated, truncated, _ = self.switcher.step(next(actions))
                has_ended, reward = terminated or truncated, reward + as_number(paid)
        is_same = reward == self.reward and data_equivalence(observation, self._observation, exact=True)
        if has_ended and not is_same:
            self.reset()
        return is_same

    def _note(self, action: Any) -> None:
        self._actions.append(copied(action) if isinstance(action, _MUTABLE) else action)
        if len(self._actions) == _ACTIONS_IN_A_PACK:
            self._pack()

    def _pack(self) -> None:
        """Pickle the latest actions together, so that each is pickled only once and takes little memory."""
        if actions := self._actions:
            is_numpy = all(isinstance(action, _NUMPY) for action in actions)
            is_even = is_numpy and len({(action.dtype, action.shape) for action in actions}) == 1
            self._packs.append(pickle.dumps(np.array(actions) if is_even else actions))
            self._actions = []
