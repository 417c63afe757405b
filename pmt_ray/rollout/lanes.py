"""Stepping a batch of environments in lockstep, with one forward pass a step.

A *shard* is a player with its environments, and a *lane* is one of those environments in use.
"""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.interface import BadInterface, naming_the_old_interface, restart
from pmt_ray.envs.lockstep import Lockstep, in_lockstep
from pmt_ray.envs.mujoco_timers import without_timers
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.errors import InputError, RunError
from pmt_ray.policies.actions import BadAction
from pmt_ray.policies.blame import blaming_the_policy
from pmt_ray.policies.protocol import Memory, Player
from pmt_ray.rollout.generators import seed_generators, shared_generators, states_of, way_back
from pmt_ray.rollout.steps import Steps

# Rewards are checked, and progress is told, after this many steps.
_STRIDE = 128


@dataclass(slots=True)
class Lane:
    """One environment, and its episode under way."""

    env: gym.Env
    observation: Any
    rng: np.random.Generator
    episode_steps: int = 0
    episode_return: float = 0.0
    memory: Memory = field(default_factory=dict)


class Shard:
    """A player with environments to run it in. They are made when first needed, and reused."""

    def __init__(self, player: Player, label: str, on_steps: Callable[[int], None] = lambda count: None):
        self._player, self._label, self._on_steps = player, label, on_steps
        self._envs: list[gym.Env] = []
        self._batched: list[gym.Env] = []
        self._batch: tuple[Lockstep, float] | None = None
        self._shared: dict[str, Any] = {}
        self._restore_shared = way_back({})
        self.resets, self.steps, self.seconds_making = 0, 0, 0.0  # so far

    def reset(self, seeds: Sequence[np.random.SeedSequence]) -> list[Lane]:
        """A fresh lane for each seed. Earlier lanes must not be used again."""
        lanes, began = [], time.monotonic()
        with self.naming_the_task():
            while len(self._envs) < len(seeds):  # One by one, so that all are closed after an error or Ctrl-C.
                self._envs.append(self._player.task.make())
            if not self._shared:
                self._shared = shared_generators(self._envs[0], self._player)
                self._restore_shared = way_back(self._shared)
            self.seconds_making += time.monotonic() - began
            self.resets += len(seeds)
            seed_generators(self._shared, seeds)
            for env, seed in zip(self._envs, seeds, strict=False):
                rng = np.random.default_rng(seed)
                with naming_the_old_interface(env):
                    observation, _ = restart(env, int(rng.integers(2**32)))
                lanes.append(Lane(env, observation, rng))
        return lanes

    def advance(self, lanes: Sequence[Lane], count: int) -> Steps:
        """Take `count` steps in each lane, one row a lane. An episode that ends restarts, and its lane goes on."""
        steps = Steps(np.empty((len(lanes), count)), np.full((len(lanes), count), np.nan))
        envs, time_limit = self._in_lockstep([lane.env for lane in lanes])
        for begin in range(0, count, _STRIDE):
            stride = steps[:, begin : begin + _STRIDE]
            blaming = blaming_the_policy(self._player, self._label)
            with blaming, self.naming_the_task(), naming_the_old_interface(lanes[0].env), without_timers():
                self._fill(lanes, envs, time_limit, stride)
            if not (finite := np.isfinite(stride.rewards)).all():
                raise InputError(
                    f"The task {self._label} gave the reward {stride.rewards[~finite][0]} under the policy "
                    f"{self._player.source}. A reward rate needs finite rewards: mend the environment or its kwargs."
                )
            self.steps += stride.rewards.size
            self._on_steps(stride.rewards.size)
        return steps

    def has_drawn_from_shared(self, seeds: Sequence[np.random.SeedSequence]) -> bool:
        """Whether the lanes of these seeds have used a generator that they share. If so, they cannot go on."""
        now = states_of(self._shared)
        seed_generators(self._shared, seeds)
        return states_of(self._shared) != now

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()
        self._batched, self._batch = [], None
        self.rest()

    def hand_to(self, player: Player) -> None:
        """Take on another policy for the same task. The environments stay, unless a policy has wrapped them."""
        if player.task.wrap or self._player.task.wrap:
            self.close()
        self.rest()
        self._player = player

    def rest(self) -> None:
        """Give the generators that it shares with the rest of the process their states back."""
        self._restore_shared()
        self._shared, self._restore_shared = {}, way_back({})

    @contextmanager
    def naming_the_task(self) -> Iterator[None]:
        """A context that turns any error from the user's code into one that names the task and the policy."""
        try:
            yield
        except BadAction as error:
            raise InputError(f"On the task {self._label}, the policy {self._player.source} {error}") from None
        except BadInterface as error:
            raise InputError(f"The task {self._label} cannot be run: {error}") from None
        except Exception as error:  # The user's environment may raise anything, and its traceback is what they need.
            what = f"The task {self._label} raised an error under the policy {self._player.source}"
            raise RunError(f"{what}:\n{traceback.format_exc().rstrip()}") from error

    def _in_lockstep(self, envs: list[gym.Env]) -> tuple[Lockstep, float]:
        """The environments as one batch, and their time limit. Making a batch is slow, so the last is kept."""
        if self._batch is None or list(map(id, envs)) != list(map(id, self._batched)):
            self._batched, self._batch = envs, in_lockstep(envs, self._player.task.time_limit)
        return self._batch

    def _fill(self, lanes: Sequence[Lane], envs: Lockstep, time_limit: float, steps: Steps) -> None:
        act = self._player.policy.act
        rngs, memories = [lane.rng for lane in lanes], [lane.memory for lane in lanes]
        observations: Any = [lane.observation for lane in lanes]
        ages: Any = np.array([lane.episode_steps for lane in lanes])
        returns = np.array([lane.episode_return for lane in lanes], np.float64)
        by_step = np.empty(steps.rewards.shape[::-1])
        for step in range(len(by_step)):
            observations, rewards, ended = envs.step(act(observations, ages, rngs, memories))
            if not _book_step(rewards, ended, ages, returns, by_step, step, time_limit):
                continue
            for row in ended.nonzero()[0].tolist():
                observations[row], info = restart(lanes[row].env)
                steps.episode_returns[row, step] = info.get(WHOLE_RETURN, returns[row])
                ages[row] = returns[row] = 0
                memories[row].clear()
        steps.rewards[:] = by_step.T
        for lane, *progress in zip(lanes, observations, ages.tolist(), returns.tolist(), strict=True):
            lane.observation, lane.episode_steps, lane.episode_return = progress


def load_compiled_code() -> None:
    """Load what every rollout needs. It takes a second, which would otherwise be taken for part of a task's pace."""
    _book_step(np.zeros(1), np.zeros(1, bool), np.zeros(1, np.int64), np.zeros(1), np.zeros((1, 1)), 0, math.inf)


@compiled
def _book_step(
    rewards: NDArray, ended: NDArray, ages: NDArray, returns: NDArray, by_step: NDArray, step: int, time_limit: float
) -> bool:
    """Record one step of every lane, and give whether any episode ended.

    It is compiled, because each NumPy call is slow after a simulator has filled the processor's caches.
    """
    for row in range(len(rewards)):
        by_step[step, row] = rewards[row]
        returns[row] += rewards[row]
        ages[row] += 1
        ended[row] |= ages[row] >= time_limit
    return bool(ended.any())
