"""The learners' model of the world: counts of what followed each pair of state and action, on top of a flat prior.

A pair is `state * ACTIONS + action`. Its next states form a linked list in the order first seen, so the likeliest is
nearly always at the front, and a sample costs O(1) on average.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.agents.tabular.walk import kernel
from pmt_ray.envs.grid_world import ACTIONS

PRIOR = 1e-4  # the count that every next state and each of the rewards 0 and 1 starts with
END = 0  # of a list: entry 0 is never used

_PAIR = np.dtype([("tries", "f8"), ("paid", "f8"), ("first", "i8")])
_ENTRY = np.dtype([("count", "f8"), ("state", "i4"), ("next", "i4")])


class Counts(NamedTuple):
    states: int
    pairs: NDArray[np.void]
    entries: NDArray[np.void]
    used: NDArray[np.int64]  # one entry: the last of `entries` in use


def new_counts(states: int, steps: int) -> Counts:
    entries = np.zeros(1 + min(steps, ACTIONS * states**2), _ENTRY)
    return Counts(states, np.zeros(states * ACTIONS, _PAIR), entries, np.zeros(1, np.int64))


@kernel
def record(counts: Counts, pair: int, reward: float, following: int) -> None:
    """Count one step, which paid `reward` and led to the state `following`."""
    totals, entries = counts.pairs[pair], counts.entries
    totals["tries"] += 1
    totals["paid"] += reward
    last, entry = END, totals["first"]
    while entry != END and entries[entry]["state"] != following:
        last, entry = entry, entries[entry]["next"]
    if entry == END:
        counts.used[0] += 1
        entry = counts.used[0]
        entries[entry]["state"] = following
        if last == END:
            totals["first"] = entry
        else:
            entries[last]["next"] = entry
    entries[entry]["count"] += 1


@kernel
def weight(counts: Counts, pair: int) -> float:
    """The sum of the pair's counts over next states, with the prior."""
    return counts.pairs[pair]["tries"] + PRIOR * counts.states


@kernel
def mean_reward(counts: Counts, pair: int) -> float:
    return (counts.pairs[pair]["paid"] + PRIOR) / (counts.pairs[pair]["tries"] + 2 * PRIOR)


@kernel
def sample(counts: Counts, pair: int, rng: Generator) -> tuple[float, int]:
    """A reward and a next state, drawn independently."""
    reward = 1.0 if rng.random() < mean_reward(counts, pair) else 0.0
    place, entry = rng.random() * weight(counts, pair), counts.pairs[pair]["first"]
    while entry != END:
        if place < counts.entries[entry]["count"]:
            return reward, counts.entries[entry]["state"]
        place -= counts.entries[entry]["count"]
        entry = counts.entries[entry]["next"]
    return reward, min(int(place / PRIOR), counts.states - 1)
