"""The reward rate of traces after their warm-up, with a 95% interval. An end that they cannot bound is left open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.binned import Binned, means_of_parts
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.mean_interval import MeanError
from pmt_ray.mixing.rewards import Rewards
from pmt_ray.mixing.trace_error import TraceError, error_between, trace_error
from pmt_ray.mixing.views import part
from pmt_ray.mixing.warm_up import POINTS, warm_up_of

# However many short batches there are, only about this many long ones vouch for them.
_MOST_DEGREES_OF_FREEDOM = 40
# Batch means need batches longer than an episode, and six of them.
_FEW_EPISODES = 12
# Logs round their returns, so episodes that pay alike differ by this share.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class TraceRate:
    binned: Binned  # of what is left after the warm-up
    found: TraceError
    samples: int  # the steps that are left, or their episodes if those are all that is known
    warm_up: int  # steps left out of each trace
    is_warm_up_found: bool  # or else it was given
    # Where the rewards that are left stop changing: 0 if they are steady, and None if they never do.
    settles_at: int | None
    are_episodes_equal: bool  # in both return and length, as when every one succeeds
    # The whole traces' mean reward between each two of these steps.
    edges: NDArray[np.int64]
    levels: NDArray[np.float64]

    @property
    def rate(self) -> float:
        return self.binned.rate

    @property
    def steady(self) -> bool:
        return self.settles_at == 0

    @property
    def is_all_zero(self) -> bool:
        return self.binned.lowest == self.binned.highest == 0

    @property
    def is_blind(self) -> bool:
        """Whether the rewards show no spread, though they may well have one."""
        return self.samples < 2 or self.is_all_zero or self.are_episodes_equal

    @property
    def first_and_last(self) -> tuple[float, float]:
        """The rate over the first tenth of what is left, and over the last."""
        levels = self.levels[self.edges[1:] > self.warm_up]
        levels = levels if len(levels) else np.array([self.rate])
        tenth = math.ceil(len(levels) / 10)
        return float(levels[:tenth].mean()), float(levels[-tenth:].mean())

    def margins(self, degrees_of_freedom: float | None = None) -> tuple[float, float]:
        """How far the interval reaches below the rate, and above it."""
        if self.samples < 2 or (self.are_episodes_equal and not self.is_all_zero):
            return math.inf, math.inf
        freedom = min(degrees_of_freedom or self.found.error.degrees_of_freedom, _MOST_DEGREES_OF_FREEDOM)
        below, above = replace(self.found.error, degrees_of_freedom=freedom).margins()
        if self.is_all_zero:
            return below, math.inf
        if not self.steady:  # Nothing says how far the rate will go on.
            return (below, math.inf) if self.first_and_last[1] > self.rate else (math.inf, above)
        return below, above

    def interval(self) -> tuple[float, float]:
        below, above = self.margins()
        low, high = self.rate - below, self.rate + above
        # Rewards of one sign have a rate of that sign.
        low = max(low, 0.0) if self.binned.lowest >= 0 and below < math.inf else low
        high = min(high, 0.0) if self.binned.highest <= 0 and above < math.inf else high
        return low, high


def rate_of(traces: Sequence[Rewards], warm_up: int | None, episodes: Sequence[int] | None = None) -> TraceRate:
    """The reward rate of `traces`, after `warm_up` steps of each. If that is None, the warm-up is found.

    If the traces were made from episode logs, `episodes` has the number of episodes in each.
    """
    whole = Binned.of(traces)
    episodes = episodes or episode_counts(traces)
    for_a_step = max(episodes) / whole.lengths.max() if episodes else None
    settles_at = None if warm_up else _settles_at(whole, for_a_step)
    cut = (settles_at or 0) if warm_up is None else warm_up
    kept = after_warm_up(traces, cut)
    binned = Binned.of(kept) if cut else whole
    if cut:
        settles_at = _settles_at(binned, for_a_step) if warm_up else 0
    found, samples = trace_error(binned), binned.steps
    if episodes:
        samples = sum(episode_counts(kept)) or math.ceil(sum(episodes) * binned.steps / whole.steps)
        found = _with_few_episodes(found, kept, binned, samples)
    # Equal rates over lengths that differ are another matter: every step must have paid the same.
    lengths = [trace.lengths[bool(cut) :] for trace in kept if isinstance(trace, Episodes)]
    are_equal = bool(lengths) and _is_constant(binned) and len(np.unique(np.concatenate(lengths))) < 2
    bins, excesses = means_of_parts(whole.mean_trace, POINTS)
    edges, levels = bins * whole.stride, whole.rate + excesses
    return TraceRate(binned, found, samples, cut, warm_up is None, settles_at, are_equal, edges, levels)


def warm_up_steps(rewards: Rewards) -> int | None:
    """The steps of its warm-up, or None if it never settles."""
    return _settles_at(Binned.of([rewards]), None)


def _is_constant(binned: Binned) -> bool:
    return binned.highest - binned.lowest <= _ROUNDING * abs(binned.rate)


def _settles_at(binned: Binned, episodes_for_a_step: float | None) -> int | None:
    """The step from which the traces are steady, or None if they never are."""
    if episodes_for_a_step and _is_constant(binned):
        return 0
    for_a_bin = binned.stride * (episodes_for_a_step or 1.0)
    cuts = [warm_up_of(rows, round(rows.shape[1] * for_a_bin)) for rows in binned.cohorts]
    return None if None in cuts else max(filter(None, cuts), default=0) * binned.stride


def after_warm_up(traces: Sequence[Rewards], cut: int) -> list[Rewards]:
    return [part(trace, cut, len(trace)) for trace in traces if len(trace) > cut]


def episode_counts(traces: Sequence[Rewards]) -> list[int]:
    return [len(trace.lengths) for trace in traces if isinstance(trace, Episodes)]


def _with_few_episodes(found: TraceError, traces: list[Rewards], binned: Binned, episodes: int) -> TraceError:
    """The error, widened to the scatter between episodes if there are too few for batch means."""
    if not 2 <= episodes < _FEW_EPISODES or binned.lowest == binned.highest:
        return found
    if logs := [trace for trace in traces if isinstance(trace, Episodes)]:
        lengths = np.concatenate([log.lengths for log in logs])
        between = error_between(np.concatenate([log.returns for log in logs]) - binned.rate * lengths, lengths)
    else:
        between = replace(found.error, degrees_of_freedom=min(found.error.degrees_of_freedom, episodes - 1))
    error: MeanError = max(found.error, between, key=lambda one: min(one.margins()))
    return replace(found, error=error, joint_variance=binned.steps * error.standard_error**2)
