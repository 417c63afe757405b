import functools
import itertools
from collections import Counter

import numpy as np
from scipy.stats import chisquare

from pmt_ray.mixing.reservoir import Reservoir, cutoff_for


def parts(lengths, size, rng):
    samples = [Reservoir.sample(length, cutoff_for(size, sum(lengths)), rng) for length in lengths]
    return [
        Reservoir(part.keys, part.steps + begin) for part, begin in zip(samples, np.cumsum([0, *lengths]), strict=False)
    ]


def merged(reservoirs, size):
    return tuple(sorted(functools.reduce(lambda a, b: a.merge(b, size), reservoirs, Reservoir()).steps))


def test_every_subset_is_equally_likely_after_merging_unequal_blocks():
    rng = np.random.default_rng(0)
    counts = Counter(merged(parts([1, 5, 2], 3, rng), 3) for _ in range(5600))
    assert set(counts) == set(itertools.combinations(range(8), 3))
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_order_of_arrival_changes_nothing():
    blocks = parts([50, 3, 200, 20], 10, np.random.default_rng(1))
    assert len({merged(order, 10) for order in itertools.permutations(blocks)}) == 1


def test_keeps_everything_when_there_is_room():
    assert merged(parts([2, 3], 10, np.random.default_rng(2)), 10) == (0, 1, 2, 3, 4)
