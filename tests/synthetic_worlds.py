"""Synthetic tasks whose rewards depend on their past, under either rule of return and either kind of visit length."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.signal import lfilter

from pmt_ray import return_mixing_times
from pmt_ray.envs.schedules import draw_schedule
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.reading import sample_of
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.faults import CUT_SHORT
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rate_interval import Sampling, margins
from tests.synthetic import HeldPool

# A *noise* gives the first `steps` of each of `lives` independent lives, less the task's rate.


@dataclass(frozen=True)
class Wandering:
    """An autoregression that forgets in `memory` steps, under white noise. Its σ² is about 2·memory·size² + white²."""

    memory: float
    size: float = 1.0
    white: float = 0.0
    start: float = 0.0  # how far off a life begins

    def __call__(self, rng, lives, steps):
        kept = np.exp(-1 / self.memory)
        shocks = rng.standard_normal((lives, steps)) * self.size * np.sqrt(1 - kept**2)
        shocks[:, 0] = shocks[:, 0] / np.sqrt(1 - kept**2) + self.start
        return lfilter([1], [1, -kept], shocks) + self.white * rng.standard_normal((lives, steps))


@dataclass(frozen=True)
class Seasons:
    """Good times last `memory` steps on average, take up `share` of all steps, and pay 1 more than the rest."""

    memory: float
    share: float = 0.2

    def __call__(self, rng, lives, steps):
        turns = (rng.random((lives, steps)) < 1 / (self.memory * (1 - self.share))).cumsum(axis=1)
        are_good = rng.random((lives, turns.max() + 1)) < self.share
        return np.take_along_axis(are_good, turns, axis=1) - self.share


@dataclass(frozen=True)
class Episodic:
    """Each episode begins slowly, and has a level of its own."""

    length: int
    spread: float = 0.2

    def __call__(self, rng, lives, steps):
        slow = np.exp(-10 * np.arange(self.length) / self.length)
        levels = rng.normal(0, self.spread, (lives, -(-steps // self.length), 1))
        return (levels - (slow - slow.mean())).reshape(lives, -1)[:, :steps]


@dataclass(frozen=True)
class World:
    rates: tuple
    noise: object
    tau: int = 100
    switching: object = "random"
    on_return: str = "resume"
    visit_length: str = "fixed"
    epsilon: float = 0.2

    @property
    def problem(self):
        return Problem(self.switching, len(self.rates), None, self.epsilon, self.visit_length == "geometric")

    def trace(self, visits, rng):
        """Played as it is defined, visit by visit."""
        tasks = draw_schedule(self.switching, len(self.rates), visits, rng)
        lengths = rng.geometric(1 / self.tau, visits) if self.problem.is_geometric else np.full(visits, self.tau)
        of_steps = tasks.repeat(lengths)
        rewards = np.array(self.rates, float)[of_steps]
        if self.on_return == "reset":
            lives = self.noise(rng, visits, lengths.max())
            return rewards + lives[np.arange(lengths.max()) < lengths[:, None]]
        for task in range(len(self.rates)):
            steps = np.count_nonzero(of_steps == task)
            rewards[of_steps == task] += self.noise(rng, 1, 2 * steps)[0, steps:]  # long past any warm-up
        return rewards

    def truth(self, traces, horizon, rng):
        """The rate, the mean t_ret of direct traces at that rate, and its standard error."""
        held = [self.trace(horizon, rng) for _ in range(traces)]
        rate = sum(map(np.sum, held)) / sum(map(len, held))
        times = [
            return_mixing_times(each, self.epsilon, rng.integers(len(each) * 9 // 10, size=50_000), rate).mean()
            for each in held
        ]
        return rate, np.mean(times), np.std(times, ddof=1) / traces**0.5

    def resampled(self, seed, precision=None, pool=16, budget=10**7):
        """The row that a run would give, with the `rate_margins` and the `steps_taken` in all its rounds."""
        keys = {key: getattr(self, key) for key in ("tau", "on_return", "visit_length")}
        cell = MixingCell(tasks=["Task"] * len(self.rates), method="resampled", pool=pool, **keys)
        measure = PoolMeasure("", self.problem, seed, 0, precision, budget, cell.resumes, self.tau)
        counts, rng = (cell.first_pool,) * len(self.rates), np.random.default_rng(seed)
        # A stream that grows is the same life again, so it is drawn at its longest.
        lives = [self.noise(rng, 1, budget)[0] for _ in self.rates] if cell.resumes else [np.empty(0)] * len(counts)
        taken, steps = 0, cell.visit_steps
        while True:
            for task, count in enumerate(counts):
                if (more := count - len(lives[task]) // steps) > 0:
                    lives[task] = np.append(lives[task], self.noise(rng, more, steps))
            streams = [life[: n * steps] + rate for life, n, rate in zip(lives, counts, self.rates, strict=True)]
            held = HeldPool.of(streams, steps)
            taken = len(held) + taken * cell.resumes  # A stream that grows starts again.
            found = measure.compute(SimpleNamespace(read_trace={"": held}.get))
            if not (counts := found["grow_to"]):
                error = sample_of(held, Sampling(self.problem, self.tau, True, cell.resumes)).error
                return SimpleNamespace(**found["row"], rate_margins=margins([error]), steps_taken=taken)
            if found["row"]["stopped_by"] == CUT_SHORT:
                lives, steps = [np.empty(0)] * len(counts), 2 * steps
