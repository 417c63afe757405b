"""Posterior sampling (Strens 2000; Osband, Russo and Van Roy 2013), for the average reward.

Draw a world from the posterior, and follow the policy with the best reward rate in it for an episode. As in UCRL2
(Jaksch, Ortner and Auer 2010), that ends before a step that would more than double a pair's count. A pair's prior is
worth `prior` observations: a Dirichlet spread evenly over the next states, and a Beta over the two rewards.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.agents.tabular.counts import END, Counts, new_counts, record
from pmt_ray.agents.tabular.walk import Walk, below, kernel, take
from pmt_ray.envs.grid_world import ACTIONS

MOST_SWEEPS = 200
TOLERANCE = 1e-3  # in the reward rate
_DAMPING = 0.9  # without which the values of a periodic world would never settle
_CRUMB = 1e-3  # a share of a pair's probability that is too small to split further
_MOST_PIECES = 16


class Sampler(NamedTuple):
    prior: float
    counts: Counts
    policy: NDArray[np.int64]
    allowed: NDArray[np.float64]  # for each state: how often its action may still be taken in this episode


class Drawn(NamedTuple):
    """A world, with each pair's next states as a row of a sparse matrix in CSR form. A state may come twice."""

    rewards: NDArray[np.float64]
    starts: NDArray[np.uint32]
    states: NDArray[np.uint32]
    chances: NDArray[np.float64]


def new_sampler(states: int, steps: int, rng: Generator, prior: float) -> Sampler:
    return Sampler(prior, new_counts(states, steps), np.zeros(states, np.int64), np.zeros(states))


@njit(cache=True)
def live(learner: Sampler, walk: Walk, rng: Generator) -> None:
    counts, policy, allowed = learner.counts, learner.policy, learner.allowed
    for time in range(len(walk.rewards)):
        state = walk.seen[time]
        if allowed[state] == 0:
            solve(draw(counts, learner.prior, rng), policy)
            for other in range(counts.states):
                allowed[other] = max(1, counts.pairs[other * ACTIONS + policy[other]]["tries"])
        allowed[state] -= 1
        reward, following = take(walk, time, policy[state])
        record(counts, state * ACTIONS + policy[state], reward, following)


@njit(cache=True)
def draw(counts: Counts, prior: float, rng: Generator) -> Drawn:
    """A Dirichlet is normalised Gamma draws. The prior's share is split among the states by breaking a stick."""
    pairs, entries = len(counts.pairs), counts.entries
    room = counts.used[0] + _MOST_PIECES * pairs
    rewards, starts = np.empty(pairs), np.zeros(pairs + 1, np.uint32)
    states, chances, end = np.empty(room, np.uint32), np.empty(room), 0
    for pair in range(pairs):
        tries, paid, entry = counts.pairs[pair]["tries"], counts.pairs[pair]["paid"], counts.pairs[pair]["first"]
        rewards[pair] = rng.beta(paid + prior / 2, tries - paid + prior / 2)
        total = stick = rng.standard_gamma(prior) if tries else 1.0
        while entry != END:
            states[end], chances[end] = entries[entry]["state"], rng.standard_gamma(entries[entry]["count"])
            total, end, entry = total + chances[end], end + 1, entries[entry]["next"]
        for piece in range(_MOST_PIECES):
            rest = stick * rng.random() ** (1 / prior) if stick > _CRUMB * total and piece < _MOST_PIECES - 1 else 0.0
            states[end], chances[end] = below(rng, counts.states), stick - rest
            stick, end = rest, end + 1
            if stick == 0:
                break
        for index in range(starts[pair], end):
            chances[index] /= total
        starts[pair + 1] = end
    return Drawn(rewards, starts, states[:end], chances[:end])


@njit(cache=True)
def solve(world: Drawn, policy: NDArray[np.int64]) -> None:
    """Value iteration, until `policy` is within TOLERANCE of the best reward rate or MOST_SWEEPS have passed."""
    values, gains = np.zeros(len(policy)), np.empty(len(policy))
    for _ in range(MOST_SWEEPS):
        _sweep(world, values, gains, policy)
        if gains.max() - gains.min() < TOLERANCE:
            return
        values += _DAMPING * gains


@kernel
def _sweep(world: Drawn, values: NDArray[np.float64], gains: NDArray[np.float64], policy: NDArray[np.int64]) -> None:
    for state in range(len(policy)):
        best, choice = -np.inf, 0
        for action in range(ACTIONS):
            pair = state * ACTIONS + action
            value, index = world.rewards[pair], np.uint64(world.starts[pair])
            while index < world.starts[pair + 1]:
                value += world.chances[index] * values[world.states[index]]
                index += np.uint64(1)
            choice, best = action if value > best else choice, max(value, best)
        gains[state], policy[state] = best - values[state], choice
