"""A *walk*: a stretch of steps in a grid world, which a learner's loop fills in by calling `take` at each."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.grid_world import ACTIONS, GridWorld, observe, step

# For inner loops that allocate nothing. Counting references to a tuple's arrays would take most of their time.
kernel = compiled(error_model="numpy", _nrt=False)


class Walk(NamedTuple):
    world: GridWorld
    chances: NDArray[np.float64]  # the world's two random numbers for each step
    state: NDArray[np.int64]  # one entry: the true state, which the learner does not see
    seen: NDArray[np.int64]  # what it sees before each step, and after the last
    rewards: NDArray[np.float64]


def new_walk(world: GridWorld, state: int, chances: NDArray[np.float64]) -> Walk:
    seen = np.full(len(chances) + 1, observe(world, state))
    return Walk(world, chances, np.array([state]), seen, np.zeros(len(chances)))


@kernel
def take(walk: Walk, time: int, action: int) -> tuple[float, int]:
    """The reward for taking `action` at this step of the walk, and what the learner sees next."""
    walk.state[0], paid = step(walk.world, walk.state[0], action, walk.chances[time, 0], walk.chances[time, 1])
    walk.rewards[time], walk.seen[time + 1] = paid, observe(walk.world, walk.state[0])
    return walk.rewards[time], walk.seen[time + 1]


@kernel
def below(rng: Generator, count: int) -> int:
    """A uniform index, from one draw."""
    return int(rng.random() * count)


@kernel
def exploration(rng: Generator, epsilon: float) -> int:
    """A random action with chance ε, and otherwise -1."""
    return below(rng, ACTIONS) if rng.random() < epsilon else -1
