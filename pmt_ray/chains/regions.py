"""Regions of an irreducible chain, and how hard they are to leave (the paper's appendix D.2).

A region's bottleneck ratio is the long-run flow out of it over its mass. Its residence time is the inverse of that.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.chain import Vector
from pmt_ray.chains.long_run import LongRun

MOST_EXACT_STATES = 20
_HALF = 0.5 + 1e-12
_SWEEPS = 6


def region_measures(long_run: LongRun, inside: NDArray[np.bool_]) -> dict[str, float]:
    """The masses, residence time and bottleneck ratio of a region. Its boundary is the states that can leave it."""
    stationary, leaving = long_run.stationary[inside], long_run.chain.apply((~inside).astype(np.float64))[inside]
    mass, flow = float(stationary.sum()), float(stationary @ leaving)
    return {
        "region_mass": mass,
        "boundary_mass": float(stationary[leaving > 0].sum()),
        "interior_mass": float(stationary[leaving == 0].sum()),
        "boundary_states": int((leaving > 0).sum()),
        "residence_time": mass / flow if flow else math.inf,
        "region_bottleneck_ratio": flow / mass if mass else math.nan,
    }


def exact_bottleneck_ratio(long_run: LongRun) -> float:
    """The least ratio of any region whose mass is at most ½."""
    size, stationary = len(long_run.chain), long_run.stationary
    flows, least = stationary[:, None] * long_run.chain.dense(), math.inf
    for subsets in np.array_split(np.arange(1, 2**size), 1 + 2**size // 4096):
        inside = (subsets[:, None] >> np.arange(size) & 1).astype(np.float64)
        masses, out = inside @ stationary, ((inside @ flows) * (1 - inside)).sum(axis=1)
        allowed = (masses > 0) & (masses <= _HALF)
        least = (out[allowed] / masses[allowed]).min(initial=least)
    return float(least)


def swept_bottleneck_ratio(long_run: LongRun) -> float:
    """The least ratio of the level sets of some slow modes. It is a real region's, and so an upper bound."""
    modes = np.random.default_rng(0).standard_normal((len(long_run.chain), _SWEEPS))
    for _ in range(10):
        modes = long_run.slowed(modes)
        modes /= abs(modes).max(axis=0) + 1e-300
    regions = (_best_level_set(long_run, sign * mode) for mode in modes.T for sign in (1, -1))
    ratios = [region_measures(long_run, inside)["region_bottleneck_ratio"] for inside in regions if inside.any()]
    return float(np.nanmin([1.0, *ratios]))


def _best_level_set(long_run: LongRun, mode: Vector) -> NDArray[np.bool_]:
    chain, order = long_run.chain, np.argsort(mode)
    size, ranks, steps = len(chain), np.argsort(order), chain.matrix.tocoo()
    origins, ends = ranks[steps.row], ranks[steps.col]
    # A step leaves the first k states for every k from just after its origin to its end.
    flows = long_run.stationary[steps.row] * steps.data * (origins < ends)
    out = np.cumsum(np.bincount(origins, flows, size) - np.bincount(ends, flows, size))
    masses = np.cumsum(long_run.stationary[order])
    out += chain.jump * masses * (1 - np.arange(1, size + 1) / size)
    # The running sum is good only to rounding, which must not pass for a bottleneck.
    ratios = np.where(masses <= _HALF, (abs(out) + 1e-15 * masses + 1e-300) / (masses + 1e-300), math.inf)
    return (ranks <= np.argmin(ratios)) & np.isfinite(ratios.min())
