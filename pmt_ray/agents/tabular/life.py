"""One learner's life in one seed's world, which can be paused, and its score so far.

A *leg* is the way to one goal. It begins after each goal, and when the clock changes the room.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pmt_ray.agents.tabular.walk import Walk, new_walk
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world, first_states, observe
from pmt_ray.hashing import generator

_LONGEST_WALK = 1 << 16
# Given the states and the most steps, it makes a learner: a function that takes itself through a walk.
Maker = Callable[[int, int, Generator], Callable[[Walk], None]]


class Life:
    """A learner in its world. For a seed and repeat, every learner has the same goals, start and slips."""

    def __init__(self, spec: GridSpec, make: Maker, steps: int, seed: int, repeat: int):
        self._world, self._luck = draw_world(spec, seed, repeat), generator(seed, "tabular world", repeat)
        self._state = int(self._luck.choice(first_states(self._world)))
        self._live = make(spec.num_observations, steps, generator(seed, "tabular learner", repeat))
        self._last_step, self._leg_start = steps, observe(self._world, self._state)
        self._steps_by_leg_length = np.zeros(2 * spec.size, np.int64)
        self.steps, self.reward = 0, 0.0

    def run_to(self, steps: int) -> None:
        if steps > self._last_step:  # Compiled loops do not check their bounds.
            raise ValueError(f"the learner has room for {self._last_step} steps, not {steps}")
        while self.steps < steps:
            self._take(min(steps - self.steps, _LONGEST_WALK))

    @property
    def paper_ideal(self) -> float:
        """The sum over steps of 1/L, where L is the Manhattan distance from the leg's start to its goal, or 1."""
        return float((self._steps_by_leg_length[1:] / np.arange(1, len(self._steps_by_leg_length))).sum())

    def _take(self, steps: int) -> None:
        walk = new_walk(self._world, self._state, self._luck.random((steps, 2)))
        self._live(walk)
        self._state, self.steps = int(walk.state[0]), self.steps + steps
        self.reward += float(walk.rewards.sum())

        # A leg begins after a goal, and when the clock changes the room.
        size, rooms = self._world.size, walk.seen // self._world.size**2
        begins = 1 + np.flatnonzero((walk.rewards > 0) | (rooms[1:] != rooms[:-1]))
        starts = np.append(self._leg_start, walk.seen[begins])
        sites, goals = starts % size**2, self._world.goals[starts // size**2]
        lengths = abs(sites // size - goals // size) + abs(sites % size - goals % size)
        np.add.at(self._steps_by_leg_length, np.maximum(lengths, 1), np.diff(begins, prepend=0, append=steps))
        self._leg_start = starts[-1]
