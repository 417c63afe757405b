"""A frozen policy's long-run reward rate on one task, as its episodes follow each other.

By the renewal-reward theorem, it is an episode's expected reward over its expected length.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.reinforce.moves import ACTIONS, Places, move, places_in, size_of
from pmt_ray.agents.reinforce.network import HIDDEN, choose, forward
from pmt_ray.agents.reinforce.rows import WIDTH, Matrix
from pmt_ray.compiled import compiled


def chance_rates(size: int, episode_cap: int, goals: NDArray[np.int64]) -> NDArray[np.float64]:
    """The exact rate of uniformly random moves, for each goal."""
    # The axes are alike, so goals with the same coordinates in any order share a rate.
    alike = np.sort(places_in(size)[goals], axis=1) @ (size * size, size, 1)
    return np.array([_chance_rate(size, episode_cap, goal) for goal in alike.tolist()])


@cache
def _chance_rate(size: int, episode_cap: int, goal: int) -> float:
    return _rate_of_table(np.full((size**3, ACTIONS), 1 / ACTIONS), places_in(size), goal, episode_cap)


@compiled
def exact_rates(weights: Matrix, places: Places, goals: NDArray[np.int64], episode_cap: int) -> NDArray[np.float64]:
    """The policy's exact rate for each goal."""
    units, active, chances = _workspace(len(places))
    rates = np.empty(len(goals))
    for task, goal in enumerate(goals):
        for site in range(len(places)):
            forward(weights, places, site, goal, units, 0, active, chances)
        rates[task] = _rate_of_table(chances.astype(np.float64), places, goal, episode_cap)
    return rates


@compiled(error_model="numpy")
def sampled_rates(
    weights: Matrix, places: Places, goals: NDArray[np.int64], episode_cap: int, draws: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """An unbiased estimate of the policy's rate for each goal. A draw costs `episode_cap` steps on average.

    The mean of reward/length over episodes would overrate the short ones. Keeping each with the chance length/cap
    weighs it by its length, and then the mean of reward/length is exactly E[reward]/E[length].
    """
    units, active, chances = _workspace(len(places))
    rates = np.zeros(len(goals))
    for task, goal in enumerate(goals):
        known, kept = np.zeros(len(places), np.bool_), 0
        while kept < draws:
            site = length = paid = 0
            while site != goal and length < episode_cap:
                if not known[site]:
                    forward(weights, places, site, goal, units, 0, active, chances)
                    known[site] = True
                site, reward = move(places, site, goal, choose(chances, site, rng.random()))
                length, paid = length + 1, paid + reward
            if rng.random() * episode_cap < length:
                rates[task] += paid / length
                kept += 1
    return rates / draws


@compiled
def _workspace(sites: int) -> tuple[Matrix, NDArray[np.uint64], Matrix]:
    return np.empty((2, WIDTH), np.float32), np.empty(HIDDEN, np.uint64), np.empty((sites, ACTIONS), np.float32)


@compiled(error_model="numpy", fastmath={"contract"})
def _rate_of_table(chances: NDArray, places: Places, goal: int, episode_cap: int) -> float:
    """The exact rate of the policy that has a row of `chances` for each site.

    It follows the distribution of the agent's site through an episode, and counts the expected steps in each.
    """
    sites, size = len(places), size_of(places)
    # arrivals[a, s] is the chance of reaching s by action a from its neighbour. The last row is for bumping a wall.
    arrivals, pay = np.zeros((ACTIONS + 1, sites)), np.zeros(sites)
    for site in range(sites):
        for action in range(ACTIONS):
            target, reward = move(places, site, goal, action)
            arrivals[ACTIONS if target == site else action, target] += chances[site, action]
            pay[site] += reward * chances[site, action]
    arrivals[:, goal] = 0

    margin = size * size  # of zeros, so that every site has six neighbours to read
    now, after, steps_in = np.zeros(sites + 2 * margin), np.zeros(sites + 2 * margin), np.zeros(sites)
    now[margin] = 1
    for _ in range(episode_cap):
        here, there = now[margin:], after[margin:]
        for site in range(sites):
            steps_in[site] += here[site]
            # Mass far too small to count is dropped before it turns subnormal, and slow.
            there[site] = here[site] * arrivals[ACTIONS, site] if here[site] > 1e-200 else 0
        for action in range(ACTIONS):
            source = now[margin - (2 * (action & 1) - 1) * size ** (2 - (action >> 1)) :]
            for site in range(sites):
                there[site] += source[site] * arrivals[action, site] if source[site] > 1e-200 else 0
        now, after = after, now
    return (steps_in * pay).sum() / steps_in.sum()
