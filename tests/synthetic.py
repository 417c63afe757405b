"""Synthetic tasks, measured without Ray: by the resampled method as a run does it, and by long direct traces."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from pmt_ray import return_mixing_times
from pmt_ray.envs.schedules import draw_schedule, task_shares
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.visit_pool import VisitPool
from pmt_ray.rollout.steps import Steps, Tally

STICKY = ((0.8, 0.2, 0.0), (0.0, 0.5, 0.5), (0.3, 0.0, 0.7))


def normal(rng, size, deviation=0.3):
    return rng.normal(1, deviation, size)


def lognormal(rng, size):
    return rng.lognormal(-(1.5**2) / 2, 1.5, size)


def gamma(rng, size):
    return rng.gamma(0.5, 2, size)


def pareto(rng, size):
    return (1 + rng.pareto(3, size)) / 1.5


def falls(rng, size):
    """One walker in five falls, at any time, and earns nothing more."""
    return rng.normal(1, 0.02, size) * np.minimum(1, 5 * rng.random(size)) / 0.9


@dataclass(frozen=True)
class Rare:
    chance: float

    def __call__(self, rng, size):
        return (rng.random(size) < self.chance) / self.chance


class HeldPool(np.ndarray):
    """A pool in memory, with what a row needs of a stored one."""

    @classmethod
    def of(cls, streams, tau):
        pool = np.concatenate(streams).view(cls)
        pool.tau, pool.visits_per_block = tau, 16  # as at a τ of thousands, so that it grows in small steps
        pool.visits = tuple(len(stream) // tau for stream in streams)
        pool.tallies = [Tally.of(Steps(stream, np.empty(0)), tau) for stream in streams]
        pool.of_task = streams.__getitem__
        return pool


@dataclass(frozen=True)
class Tasks:
    """Each step pays its task's rate plus normal noise. A share of visits holds one reward worth ten visits."""

    rates: tuple
    noise: float
    switching: object = "random"
    tau: int = 200
    rel_error: float = 0.1
    jackpots: float = 0
    factors: object = None  # draws numbers of mean 1, by which the rates are multiplied
    per_visit: bool = False  # whether a factor, and the noise, is drawn once for a whole visit
    absolute: bool = False  # whether the same error is given as an epsilon

    @property
    def rate(self):
        return task_shares(self.switching, len(self.rates)) @ self.rates * (1 + 10 * self.jackpots)

    @property
    def problem(self):
        error = (None, self.rel_error * abs(self.rate)) if self.absolute else (self.rel_error, None)
        return Problem(self.switching, len(self.rates), *error)

    def visits(self, tasks, rng):
        rates, size = np.array(self.rates)[tasks], (len(tasks), 1 if self.per_visit else self.tau)
        rewards = np.zeros((len(tasks), self.tau))
        if self.noise or not self.factors:
            rewards += self.noise * rng.standard_normal(size)
        rewards += rates[:, None] * (self.factors(rng, size) if self.factors else 1)
        lucky = np.flatnonzero(rng.random(len(tasks)) < self.jackpots)
        rewards[lucky, rng.integers(self.tau, size=len(lucky))] += 10 * self.tau * rates[lucky]
        return rewards.ravel()

    def pool(self, visits, rng):
        counts = [visits] * len(self.rates)
        return VisitPool.of(self.visits(np.arange(len(counts)).repeat(counts), rng), self.tau, counts)

    def truth(self, traces, horizon, rng):
        """The mean t_ret of direct traces at the known rate, and its standard error. Their last tenth is a tail."""
        means = []
        for _ in range(traces):
            rewards = self.visits(draw_schedule(self.switching, len(self.rates), horizon, rng), rng)
            starts = rng.integers(len(rewards) * 9 // 10, size=50_000)
            means.append(return_mixing_times(rewards, self.rel_error * abs(self.rate), starts, self.rate).mean())
        return np.mean(means), np.std(means, ddof=1) / traces**0.5

    def resampled(self, seed, precision=None, pool=16, budget=10**7):
        """The row that a run would give, with the `visits` to each task in the end."""
        rng, measure = np.random.default_rng(seed), PoolMeasure("", self.problem, seed, 0, precision, budget)
        streams, counts = [np.empty(0)] * len(self.rates), (pool,) * len(self.rates)
        while True:
            streams = [
                np.append(held, self.visits([task] * (count - len(held) // self.tau), rng))
                for task, (held, count) in enumerate(zip(streams, counts, strict=True))
            ]
            found = measure.compute(SimpleNamespace(read_trace={"": HeldPool.of(streams, self.tau)}.get))
            if not found["grow_to"]:
                return SimpleNamespace(**found["row"], visits=counts)
            counts = found["grow_to"]
