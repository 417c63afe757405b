"""ρ*: the exact reward rate of heading for the current goal in the least expected time, with no sight of the clock.

Everything is worked out a room at a time, as a passive world with its clock may have millions of states.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import MOVE_CHANCES, MOVES, GridWorld, draw_world, moved, restart_site


@lru_cache(maxsize=10_000)
def best_rate(spec: GridSpec, seed: int, repeat: int) -> float:
    world = draw_world(spec, seed, repeat)
    if world.tau:
        return _rate_under_the_clock(world)
    if world.restarts:
        goal = int(world.goals[0])
        return float(1 / _heading(world.size, goal)[0][_restart_sites(world.size, goal)].mean())
    goals = world.goals[world.order]
    times = {goal: _heading(world.size, goal)[0] for goal in set(goals.tolist())}
    if world.shuffles:
        share = np.bincount(goals, minlength=world.size**2) / len(goals)
        return float(1 / sum(share[goal] * (share @ time) for goal, time in times.items()))
    return float(1 / np.mean([times[goal][start] for start, goal in zip(np.roll(goals, 1), goals, strict=True)]))


@lru_cache(maxsize=8)
def _destinations(size: int) -> NDArray[np.int64]:
    return np.array([[moved(size, site, move) for move in range(MOVES)] for site in range(size**2)])


def _restart_sites(size: int, goal: int) -> list[int]:
    return [restart_site(size, goal, draw) for draw in range((size - 1) ** 2)]


@lru_cache(maxsize=256)
def _heading(size: int, goal: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """From each site, the least expected steps to arrive at `goal`, and the first action that takes no more."""
    destinations, times = _destinations(size), np.zeros(size**2)
    while True:
        by_action = 1 + np.where(destinations == goal, 0, times[destinations]) @ MOVE_CHANCES.T
        earlier, times = times, by_action.min(axis=1)
        if np.allclose(times, earlier, rtol=1e-14, atol=0):
            return times, np.argmax(by_action < times[:, None] + 1e-9, axis=1)


def _rate_under_the_clock(world: GridWorld) -> float:
    """ρ* in a passive world, from the chain of sites over one lap of all the rooms."""
    sites = world.size**2
    turns = {goal: np.linalg.matrix_power(_step(world.size, goal), world.tau) for goal in set(world.goals.tolist())}
    lap = np.eye(sites + 1)
    for goal in world.goals[world.order]:
        lap = lap @ turns[goal]
        # Over a very long turn, rounding makes probability leak.
        lap[:sites] /= lap[:sites, :sites].sum(axis=1, keepdims=True)
    stationary = np.linalg.solve((np.eye(sites) - lap[:sites, :sites] + 1).T, np.ones(sites))
    return float(stationary @ lap[:sites, sites] / (world.tau * len(world.order)))


def _step(size: int, goal: int) -> NDArray[np.float64]:
    """[[P, r], [0, 1]] for a passive room. The last column of its powers sums the expected rewards."""
    sites = np.arange(size**2)
    matrix = np.zeros((size**2 + 1, size**2 + 1))
    np.add.at(matrix, (sites[:, None], _destinations(size)), MOVE_CHANCES[_heading(size, goal)[1]])
    matrix[:, -1], matrix[:, goal] = matrix[:, goal].copy(), 0
    matrix[:, _restart_sites(size, goal)] += matrix[:, -1:] / (size - 1) ** 2
    matrix[-1, -1] = 1
    return matrix
