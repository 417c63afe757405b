"""The 95% interval for a reward rate, or for a difference of two, from each task's visits.

Weighing each task's mean by its long-run share gives a stratified mean, whose error comes from the visits alone. That
is a pool's rate. A trace's rate weighs the tasks as its schedule happened to, so its error has the schedule's luck too.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pmt_ray.mixing.batch_means import long_run_variance
from pmt_ray.mixing.mean_interval import MeanError
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.quantiles import student_quantile
from pmt_ray.mixing.variance_split import TaskMoments, split_variance

Vector = NDArray[np.float64]
_ROUNDING = 1e-12
_FALSE_ALARMS, _MATTERS = 0.005, 0.1


@dataclass(frozen=True)
class Sampling:
    """How the visits came about."""

    problem: Problem
    tau: int
    is_pool: bool  # or else a trace, whose schedule was drawn
    resumes: bool = False

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "Sampling":
        return cls(Problem.of_row(row), int(row["tau"]), row["method"] == "resampled", row["on_return"] == "resume")

    @property
    def is_plain(self) -> bool:
        """Whether every visit starts from a reset and lasts τ steps."""
        return not (self.resumes or self.problem.is_geometric)


@dataclass(frozen=True)
class RateError:
    """What one seed's visits say about the error of its rate. The arrays have each task's part."""

    rate: float
    offset: float  # how far the schedule put the rate above the stratified mean
    luck: float  # the variance of that offset over schedules
    variances: Vector
    third_moments: Vector  # a row for each tail that the interval must allow for
    degrees_of_freedom: Vector
    is_blind: tuple[bool, bool]  # whether nothing bounds it from below, and from above, because nothing was paid


@dataclass(frozen=True)
class Sample:
    """One seed's visits under a policy, or what one policy's paid over another's."""

    sampling: Sampling
    visits: NDArray[np.int64]
    means: Vector
    # For each task, each visit's part in the error of its mean. It is NaN for a task with under two visits.
    deviations: list[Vector]
    is_blind: tuple[bool, bool]
    sides: tuple["Sample", ...] = ()  # of a difference
    # Where the rates are not those of visits of τ steps: the tasks' steps, and the moments that they cannot give.
    steps: NDArray[np.int64] | None = None
    moments: TaskMoments | None = None

    @classmethod
    def of(cls, rates: Sequence[Vector], sampling: Sampling, has_paid: bool) -> "Sample":
        """The sample in which each task's visits had these mean rewards, in their order."""
        means = np.array([own.mean() if len(own) else 0.0 for own in rates])
        return cls(
            sampling, np.array(list(map(len, rates))), means, list(map(_deviations, rates)), (False, not has_paid)
        )

    def __sub__(self, other: "Sample") -> "Sample":
        """The sample of the difference. Visits with the same number had the same seed, so they are paired."""
        deviations = list(map(_paired, self.deviations, other.deviations))
        visits, is_blind = np.minimum(self.visits, other.visits), (other.is_blind[1], self.is_blind[1])
        return Sample(self.sampling, visits, self.means - other.means, deviations, is_blind, (self, other), self.steps)

    @cached_property
    def variance_parts(self) -> tuple[float, float]:
        """The between-task and the within-task part of σ²."""
        tau = self.sampling.tau
        moments = TaskMoments.of(tau, np.maximum(1, self.visits), self.means, self._errors[0] * self.visits * tau)
        return split_variance(self.moments or moments, self.sampling.problem)

    @property
    def error(self) -> RateError:
        shares, (variances, third_moments, freedom) = self.sampling.problem.shares, self._errors
        rate = stratified = float(shares @ self.means)
        luck = 0.0
        if not self.sampling.is_pool:
            rate = float(np.average(self.means, weights=self.visits if self.steps is None else self.steps))
            luck = self.variance_parts[0] / self.sampling.tau / int(self.visits.sum())
        # Two long tails cancel in a difference's skewness, though either sample may lack its large rewards. So each
        # side's own counts too, as far as pairing has left its variance.
        tails = [third_moments]
        for sign, side in zip((1, -1), self.sides, strict=False):
            left = np.divide(variances, side._errors[0], out=np.ones(len(shares)), where=variances < side._errors[0])
            tails.append(sign * side._errors[1] * left**1.5)
        parts = shares**2 * variances, shares**3 * np.array(tails), freedom
        return RateError(rate, rate - stratified, luck, *parts, self.is_blind)

    @cached_property
    def _errors(self) -> Vector:
        """Rows of the variance, the third moment and the degrees of freedom of each task's mean."""
        if self.sampling.resumes and not self.sampling.is_pool:  # A pool has stretches, which are independent.
            return np.transpose([_of_a_stream(own) for own in self.deviations])
        return np.array([*np.transpose([(own @ own, np.sum(own**3)) for own in self.deviations]), self.visits - 1])


def margins(errors: Sequence[RateError], subsets_differ: bool = False) -> tuple[float, float]:
    """How far the interval reaches below the mean of these seeds' rates, and above it.

    An open end is infinite. Both are NaN if a task had under two visits.
    """
    seeds, variances = len(errors), np.concatenate([error.variances for error in errors])
    if math.isnan(variance := float(variances.sum())):
        return math.nan, math.nan
    found = np.zeros(2)
    if variance:
        # Welch and Satterthwaite's degrees of freedom.
        freedom = 1 / np.sum((variances / variance) ** 2 / np.concatenate([e.degrees_of_freedom for e in errors]))
        skews = np.hstack([error.third_moments for error in errors]).sum(axis=1) / variance**1.5
        found = np.max([MeanError(math.sqrt(variance) / seeds, freedom, skew).margins() for skew in skews], axis=0)
    luck = student_quantile(math.inf) * math.sqrt(sum(error.luck for error in errors)) / seeds
    # The stratified mean's interval is always taken in. It holds where the law of the luck does not: after an
    # unfinished round, or few switches.
    offset = np.mean([error.offset for error in errors])
    found = np.maximum(np.hypot(found, luck), found + np.array([offset, -offset]))
    if subsets_differ:  # A seed's visits know nothing of the tasks that other seeds would draw.
        spread = np.std([error.rate for error in errors], ddof=1)
        found = np.maximum(found, student_quantile(seeds - 1) * spread / math.sqrt(seeds))
    below, above = np.where(np.all([error.is_blind for error in errors], axis=0), math.inf, found).tolist()
    return below, above


def disagree(samples: Sequence[Sample], subsets: Sequence[Sequence[int]], epsilon: float) -> bool:
    """Whether two seeds found rates for one task that lie further apart than their errors allow, by enough to matter.

    `subsets` has the tasks of each seed's sample.
    """
    by_task: dict[int, list[list[float]]] = defaultdict(list)
    for sample, tasks in zip(samples, subsets, strict=True):
        variances, _, freedom = sample._errors
        for task, *own in zip(tasks, sample.means, variances, freedom, sample.sampling.problem.shares, strict=True):
            if not np.isnan(own).any():
                by_task[task].append(own)
    for found in by_task.values():
        means, variances, freedom, shares = np.transpose(found)
        # A stream that shows no spread may only have been lucky, so none is taken to be surer than the average.
        reach = -stdtrit(freedom, _FALSE_ALARMS / len(means) / len(by_task)) * np.sqrt(variances.clip(variances.mean()))
        gap = (means - reach).max() - (means + reach).min()
        if gap * shares.max() > np.fmax(_MATTERS * epsilon, _ROUNDING * abs(means).max()):
            return True
    return False


def _deviations(rates: Vector) -> Vector:
    """Each visit's part in the error of its task's mean. Their squares add up to the squared standard error."""
    if len(rates) < 2:
        return np.array([math.nan])
    shifted = rates - rates[0]  # so that equal visits give exactly 0
    return _beyond_rounding(shifted - shifted.mean(), rates) / math.sqrt(len(rates) * (len(rates) - 1))


def _paired(first: Vector, second: Vector) -> Vector:
    gaps = np.zeros(max(len(first), len(second)))
    gaps[: len(first)] = first
    gaps[: len(second)] -= second
    return _beyond_rounding(gaps, first)


def _beyond_rounding(deviations: Vector, scale: Vector) -> Vector:
    """The deviations, or zeros if rounding explains them. Rounding can look skewed, and would open an end."""
    return deviations * (abs(deviations).max() > _ROUNDING * abs(scale).max())


def _of_a_stream(deviations: Vector) -> tuple[float, float, float]:
    """A column of `Sample._errors`, where one visit runs on into the next."""
    if np.isnan(deviations).any():
        return math.nan, math.nan, math.nan
    found = long_run_variance(deviations)
    variance = found.value * (len(deviations) - 1)
    return variance, found.skewness * variance**1.5, found.degrees_of_freedom
