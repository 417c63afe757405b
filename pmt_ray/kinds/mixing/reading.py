"""From a stored trace or pool to each task's rate, variance and visits, whatever the visits' lengths and returns."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.batch_means import long_run_variance
from pmt_ray.mixing.long_visits import LongVisitPool
from pmt_ray.mixing.mean_curves import visit_rates
from pmt_ray.mixing.rate_interval import Sample, Sampling
from pmt_ray.mixing.rewards import totals_of
from pmt_ray.mixing.stretches import StreamRewards, stretch_pool
from pmt_ray.mixing.variance_split import TaskMoments
from pmt_ray.mixing.visit_pool import VisitPool
from pmt_ray.rollout.steps import Tally
from pmt_ray.rollout.store import Trace


def read_pool(trace: Trace, sampling: Sampling) -> VisitPool:
    if sampling.resumes:
        tallies = enumerate(trace.tallies)
        streams = [StreamRewards.of(trace.of_task(task), int(tally.episodes)) for task, tally in tallies]
        return stretch_pool(streams, trace.tau)
    pool = VisitPool.of(trace, trace.tau, trace.visits)
    return LongVisitPool.from_pool(pool, sampling.tau) if sampling.problem.is_geometric else pool


def task_moments(traces: Sequence[Trace], sampling: Sampling) -> TaskMoments:
    """Over traces of the same tasks. They are NaN for a task with too few visits."""
    if sampling.is_pool and not sampling.is_plain:
        return read_pool(traces[0], sampling).moments
    tau, tallies = traces[0].tau, [Tally.total(of_task) for of_task in zip(*(t.tallies for t in traces), strict=True)]
    visits, covariances = np.array([int(tally.visits) for tally in tallies]), None
    if sampling.problem.is_geometric:
        rates, variances, covariances = np.transpose([_of_uneven(traces, task) for task in range(len(tallies))])
    else:
        means, deviations = np.array([tally.visit_reward() for tally in tallies]).T
        rates, variances = means / tau, deviations**2 / tau
    if sampling.resumes:
        # One visit then runs on into the next, so their totals are not independent. Nor do lengths matter to a stream.
        streams = [max((trace.of_task(task) for trace in traces), key=len) for task in range(len(tallies))]
        variances = np.array([long_run_variance(stream).value if len(stream) else math.nan for stream in streams])
        covariances = None
    return replace(TaskMoments.of(tau, visits, rates, variances), length_covariances=covariances)


def sample_of(trace: Trace, sampling: Sampling, rates: Sequence[NDArray[np.float64]] = ()) -> Sample:
    """`rates` are those of each task's visits, if they have been read already."""
    tasks, is_paid = range(len(trace.visits)), has_paid(trace)
    if sampling.is_pool and not sampling.is_plain:
        pool = read_pool(trace, sampling)
        return replace(Sample.of(pool.row_rates(), sampling, is_paid), moments=pool.moments)
    if sampling.problem.is_geometric:
        # A ratio's error is, to first order, that of the mean of these.
        visits = [_uneven_visits([trace], task) for task in tasks]
        rates = [rate + gaps / lengths.mean() if len(gaps) else gaps for rate, gaps, lengths in visits]
        return replace(Sample.of(rates, sampling, is_paid), steps=trace.steps, moments=task_moments([trace], sampling))
    return Sample.of(rates or [visit_rates(trace.of_task(task), trace.tau) for task in tasks], sampling, is_paid)


def has_paid(trace: Trace) -> bool:
    return any(tally.positive_steps or tally.negative_steps for tally in trace.tallies)


def _uneven_visits(traces: Sequence[Trace], task: int) -> tuple[float, NDArray[np.float64], NDArray[np.int64]]:
    """The task's rate, what each of its visits paid over that rate, and their lengths."""
    own = [(visits, visits.lengths) for trace in traces if (visits := trace.of_task(task)).lengths is not None]
    totals, lengths = np.concatenate([totals_of(*each) for each in own]), np.concatenate([each[1] for each in own])
    rate = totals.sum() / lengths.sum() if len(lengths) else math.nan
    return rate, totals - rate * lengths, lengths


def _of_uneven(traces: Sequence[Trace], task: int) -> tuple[float, float, float]:
    """Its rate, its variance, and its covariance with the lengths."""
    rate, gaps, lengths = _uneven_visits(traces, task)
    if len(gaps) < 2:
        return rate, math.nan, math.nan
    steps = lengths.mean() * (len(gaps) - 1)
    return rate, np.sum(gaps**2) / steps, np.sum(gaps * lengths) / steps
