"""Synthetic tasks, measured without Ray: by the resampled method as a run does it, and by long direct traces."""

from dataclasses import dataclass

import numpy as np

from pmt_ray import return_mixing_times
from pmt_ray.envs.schedules import draw_schedule, task_shares
from pmt_ray.mixing.growth import Goal, task_weights
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import draws_for, long_run
from pmt_ray.mixing.stitching import Stitcher
from pmt_ray.mixing.visit_pool import VisitPool
from pmt_ray.rollout.layout import visits_per_block

STICKY = ((0.8, 0.2, 0.0), (0.0, 0.5, 0.5), (0.3, 0.0, 0.7))


@dataclass(frozen=True)
class Tasks:
    """Each step pays its task's rate plus normal noise. A share of visits holds one reward worth ten visits."""

    rates: tuple
    noise: float
    switching: object = "random"
    tau: int = 200
    rel_error: float = 0.1
    jackpots: float = 0

    @property
    def problem(self):
        return Problem(self.switching, len(self.rates), self.rel_error)

    def visits(self, tasks, rng):
        rates = np.array(self.rates)[tasks]
        rewards = rng.standard_normal((len(tasks), self.tau))
        rewards *= self.noise
        rewards += rates[:, None]
        lucky = np.flatnonzero(rng.random(len(tasks)) < self.jackpots)
        rewards[lucky, rng.integers(self.tau, size=len(lucky))] += 10 * self.tau * rates[lucky]
        return rewards.ravel()

    def pool(self, visits, rng):
        counts = [visits] * len(self.rates)
        return VisitPool.of(self.visits(np.arange(len(counts)).repeat(counts), rng), self.tau, counts)

    def truth(self, traces, horizon, rng):
        """The mean t_ret of direct traces at the known rate, and its standard error. Their last tenth is a tail."""
        rate = task_shares(self.switching, len(self.rates)) @ self.rates * (1 + 10 * self.jackpots)
        means = []
        for _ in range(traces):
            rewards = self.visits(draw_schedule(self.switching, len(self.rates), horizon, rng), rng)
            starts = rng.integers(len(rewards) * 9 // 10, size=50_000)
            means.append(return_mixing_times(rewards, self.rel_error * abs(rate), starts, rate).mean())
        return np.mean(means), np.std(means, ddof=1) / traces**0.5

    def resampled(self, seed, precision, pool=16, budget=10**7):
        """t_ret, its interval's factor, the visits to each task, and why the pool stopped growing."""
        rng, goal = np.random.default_rng(seed), Goal(precision, budget // self.tau, visits_per_block(self.tau))
        streams, counts = [np.empty(0)] * len(self.rates), (pool,) * len(self.rates)
        while True:
            streams = [
                np.append(held, self.visits([task] * (count - len(held) // self.tau), rng))
                for task, (held, count) in enumerate(zip(streams, counts, strict=True))
            ]
            stitcher = Stitcher(VisitPool.of(np.concatenate(streams), self.tau, counts), self.problem)
            found = long_run(stitcher, draws_for(stitcher, precision, np.random.SeedSequence([seed, 1])), rng)
            if reason := goal.reason_to_stop(counts, found.margins):
                return found.times.mean(), np.exp(found.margins.total), counts, reason
            counts = goal.grown(counts, found.margins, task_weights(stitcher))
