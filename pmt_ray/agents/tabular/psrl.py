"""Posterior sampling (Strens 2000; Osband, Russo and Van Roy 2013), for the average reward.

Draw a world from the posterior, and follow the policy with the best reward rate in it for an episode. As in UCRL2
(Jaksch, Ortner and Auer 2010), that ends before a step that would more than double a pair's count. A pair's prior is
worth `prior` observations: a Dirichlet spread evenly over the next states, and a Beta over the two rewards.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.agents.tabular.counts import END, Counts, new_counts, record
from pmt_ray.agents.tabular.walk import Walk, below, kernel, take
from pmt_ray.compiled import compiled
from pmt_ray.envs.grid_world import ACTIONS

TOLERANCE = 1e-3  # in the reward rate
_DAMPING = 0.9  # without which the values of a periodic world would never settle
_CRUMB = 1e-3  # a share of a pair's probability that is too small to split further
_MOST_PIECES = 16
_NOTHING = 1e-9  # a share that is left out, as a light prior's usually is


class Sampler(NamedTuple):
    prior: float
    counts: Counts
    policy: NDArray[np.int64]
    allowed: NDArray[np.float64]  # for each state: how often its action may still be taken in this episode


class Drawn(NamedTuple):
    """A world, with the chance of going from a pair to a state as a list of entries. Those in one place add up."""

    rewards: NDArray[np.float64]
    pairs: NDArray[np.uint32]
    states: NDArray[np.uint32]
    chances: NDArray[np.float64]


def new_sampler(states: int, steps: int, rng: Generator, prior: float) -> Sampler:
    return Sampler(prior, new_counts(states, steps), np.zeros(states, np.int64), np.zeros(states))


@compiled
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


@compiled
def draw(counts: Counts, prior: float, rng: Generator) -> Drawn:
    """A world drawn from the posterior.

    A Dirichlet is normalised Gamma draws. The prior's share is split among the states by breaking a stick.
    """
    entries, room = counts.entries, counts.used[0] + _MOST_PIECES * len(counts.pairs)
    rewards, chances, end = np.empty(len(counts.pairs)), np.empty(room), 0
    pairs, states = np.empty(room, np.uint32), np.empty(room, np.uint32)
    for pair in range(len(rewards)):
        tries, paid, entry = counts.pairs[pair]["tries"], counts.pairs[pair]["paid"], counts.pairs[pair]["first"]
        rewards[pair], start = rng.beta(paid + prior / 2, tries - paid + prior / 2), end
        total = stick = rng.standard_gamma(prior) if tries else 1.0
        while entry != END:
            states[end], chances[end] = entries[entry]["state"], rng.standard_gamma(entries[entry]["count"])
            total, end, entry = total + chances[end], end + 1, entries[entry]["next"]
        for piece in range(_MOST_PIECES):
            if stick < _NOTHING * total:
                break
            rest = stick * rng.random() ** (1 / prior) if stick > _CRUMB * total and piece < _MOST_PIECES - 1 else 0.0
            states[end], chances[end] = below(rng, counts.states), stick - rest
            stick, end = rest, end + 1
        for index in range(start, end):
            pairs[index], chances[index] = pair, chances[index] / (total - stick)
    return Drawn(rewards, pairs[:end], states[:end], chances[:end])


@compiled
def solve(world: Drawn, policy: NDArray[np.int64]) -> None:
    """Value iteration, until `policy` is within TOLERANCE of the best reward rate.

    A world that is nearly in pieces would take very long, so it stops at a few times the steps that cross a room.
    """
    values, action_values = np.zeros(len(policy)), np.empty(len(world.rewards))
    for _ in range(max(100, int(5 * len(policy) ** 0.5))):
        if _sweep(world, values, action_values) < TOLERANCE:
            break
    for state in range(len(policy)):
        policy[state] = action_values[state * ACTIONS : (state + 1) * ACTIONS].argmax()


@kernel
def _sweep(world: Drawn, values: NDArray[np.float64], action_values: NDArray[np.float64]) -> float:
    """The span of the values' gains in one sweep. The best reward rate lies between the least gain and the greatest."""
    for pair in range(len(action_values)):
        action_values[pair] = world.rewards[pair]
    for index in range(len(world.chances)):
        action_values[world.pairs[index]] += world.chances[index] * values[world.states[index]]
    least, most = np.inf, -np.inf
    for state in range(len(values)):
        best = action_values[state * ACTIONS]
        for action in range(1, ACTIONS):
            best = max(best, action_values[state * ACTIONS + action])
        least, most = min(least, best - values[state]), max(most, best - values[state])
        values[state] += _DAMPING * (best - values[state])
    return most - least
