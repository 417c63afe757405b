"""The pool for `on_return: resume`, where a task's visits are consecutive pieces of one stream.

Each stream loses its warm-up, and the rest is cut into equal *stretches*. A stretch that is much longer than the
stream's memory hardly depends on the one before it, so stretches can be stitched in any order, as visits from a reset
can. A stream that is too short for that, or that never settles, must grow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.batch_means import LongRunVariance, long_run_variance
from pmt_ray.mixing.faults import SHORT, STEADY, UNSTEADY
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.periods import seamless_length
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rewards import Rewards, read
from pmt_ray.mixing.trace_rate import warm_up_steps
from pmt_ray.mixing.variance_split import split_variance
from pmt_ray.mixing.views import part
from pmt_ray.mixing.visit_pool import MOST_GROWTH, USUAL_POOL, VisitPool

# A faint, slow change hides under noise in a short stream or stretch. So neither is short, however they look.
_FIRST_VISITS, _FIRST_STEPS = 64, (16_000, 256_000)
_LEAST_MEMORY, _FEWEST_VISITS_IN_A_STRETCH = 128, 4
# Long batches whose variance is this many times the settled one hint at a slow change. That is two standard errors.
_SUSPICIOUS_RISE, _LONG_BATCHES = 1.6, 16
_FEWEST_STRETCHES = _FEWEST_EPISODES = 12
_FEWEST_MEMORIES = 24
# What looks like a warm-up may be the first of many slow changes. A long wait for the next one tells.
_FEWEST_WARM_UPS = 16
# The joints between stretches of a periodic stream add noise. Under these shares of σ², or of t_ret, it is harmless.
_LITTLE_VARIANCE, _LITTLE_TIME = 0.05, 0.1
_AIM = 1.5
_GROWTH_OF_THE_UNSTEADY = 4


@dataclass(frozen=True)
class StreamRewards:
    """One task's stream, with its warm-up and its long-run variance."""

    rewards: Rewards
    episodes: int  # that ended in it
    warm_up: int  # in steps
    is_steady: bool
    variance: LongRunVariance  # past the warm-up

    @classmethod
    def of(cls, rewards: Rewards, episodes: int) -> "StreamRewards":
        warm_up = warm_up_steps(rewards)
        variance = long_run_variance(part(rewards, warm_up or 0, len(rewards)))
        return cls(rewards, episodes, warm_up or 0, warm_up is not None, variance)

    @property
    def steady_steps(self) -> int:
        return len(self.rewards) - self.warm_up

    @property
    def memory(self) -> int:
        """About how many steps it takes to forget, as far as it can tell."""
        found = self.variance
        may_still_rise = found.cautious > _SUSPICIOUS_RISE * found.value
        return max(found.batch, self.steady_steps // _LONG_BATCHES) if may_still_rise else found.batch


@dataclass(frozen=True, eq=False)
class StretchPool(VisitPool):
    visit_steps: int
    # Batches of any finite length misjudge σ². These are the stretches' totals, spread out by enough to mend that.
    spread_totals: NDArray[np.float64]
    offsets: NDArray[np.int64]  # where each stretch begins, with the streams end to end
    streams: Sequence[StreamRewards] = ()

    @property
    def tau(self) -> int:
        return self.visit_steps

    @property
    def row_totals(self) -> NDArray[np.float64]:
        return self.spread_totals

    def thinned(self, spacing: int) -> VisitPool:
        return self


class StreamVerdict(NamedTuple):
    state: str  # STEADY, SHORT or UNSTEADY
    steps_wanted: int  # 0 if the stream need not grow


def first_visits(tau: int) -> int:
    """The fewest with which a stream starts."""
    return max(USUAL_POOL, math.ceil(np.clip(_FIRST_VISITS * tau, *_FIRST_STEPS) / tau))


def stretch_pool(streams: Sequence[StreamRewards], tau: int) -> StretchPool:
    """The pool of these streams, one for each task, cut into stretches of one length."""
    shortest, memory = min(each.steady_steps for each in streams), max(each.memory for each in streams)
    # The bias of a stretch's variance falls like memory/length, and this keeps it well under the pool's own error.
    wanted = (4 * max(memory, _LEAST_MEMORY) ** 2 * shortest) ** (1 / 3)
    visits = min(max(round(wanted / tau), _FEWEST_VISITS_IN_A_STRETCH), shortest // (_FEWEST_STRETCHES * tau))
    length = tau * max(1, visits)
    warm_up = max(each.warm_up for each in streams)
    if warm_up < (least := min(len(each.rewards) for each in streams)):
        alongside = [part(each.rewards, warm_up, least) for each in streams]
        length = seamless_length(alongside, [each.variance.has_fallen for each in streams], length)
    # Every stretch begins at a multiple of the length, so that tasks which share a period stay in step.
    begins = np.array([-(-each.warm_up // length) * length for each in streams])
    ends = np.array([len(each.rewards) for each in streams])
    counts = (ends - begins) // length
    kept = [read(each.rewards, at, at + n * length) for each, at, n in zip(streams, begins, counts, strict=True)]
    pool = VisitPool.of(np.concatenate(kept), length, counts)

    spreads = [_spread(each.variance, own, length) for each, own in zip(streams, pool.moments.variances, strict=True)]
    totals = pool.row_totals.copy()
    totals[pool.members] += (np.repeat(spreads, counts) - 1) * pool.deviations
    offsets = (ends.cumsum() - ends + begins - pool.firsts * length).repeat(counts) + np.arange(len(totals)) * length
    return StretchPool(pool.sums, pool.steps, pool.counts, pool.members, tau, totals, offsets, streams)


def _spread(found: LongRunVariance, of_stretches: float, length: int) -> float:
    """The factor on the stretches' deviations that gives them the stream's long-run variance."""
    if not (found.value and of_stretches):
        return 1
    if found.has_fallen:  # The joints' noise depends on where in a period they fall, so it is taken as it is seen.
        return math.sqrt(min(1, found.value / of_stretches))
    return 1 / math.sqrt(max(0.5, 1 - found.shortfall / length / found.value))


def verdicts(pool: StretchPool, problem: Problem, epsilon: float) -> list[StreamVerdict]:
    """For each of the pool's streams, whether it is steady and long enough, and how long it should become."""
    streams = pool.streams
    whole = sum(split_variance(pool.moments, problem))
    memories = [
        1 if each.variance.has_fallen and _is_harmless(own, whole, each.memory, epsilon) else each.memory
        for each, own in zip(streams, problem.shares * pool.moments.variances, strict=True)
    ]
    # All stretches have one length, so the longest memory binds every stream.
    least = _FEWEST_MEMORIES * max(memories)
    shortest = min(each.steady_steps for each in streams)
    found = []
    for stream, memory in zip(streams, memories, strict=True):
        steps = len(stream.rewards)
        for_episodes = steps * _FEWEST_EPISODES / stream.episodes if 0 < stream.episodes < _FEWEST_EPISODES else 0
        own = max(for_episodes, _FEWEST_WARM_UPS * stream.warm_up, _FEWEST_STRETCHES * pool.tau)
        lacking = max(least, own) / stream.steady_steps
        growth = max(_AIM * lacking if lacking > 1 else 0, 0 if stream.is_steady else _GROWTH_OF_THE_UNSTEADY)
        is_short = stream.steady_steps < own or shortest < _FEWEST_MEMORIES * memory
        state = UNSTEADY if not stream.is_steady else SHORT if is_short else STEADY
        found.append(StreamVerdict(state, math.ceil(steps * min(growth, MOST_GROWTH))))
    return found


def _is_harmless(variance: float, whole: float, memory: int, epsilon: float) -> bool:
    return variance < _LITTLE_VARIANCE * whole or t_ret_law(variance, epsilon) < _LITTLE_TIME * memory
