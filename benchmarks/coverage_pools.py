"""How often a mixing study's intervals for ρ and for a difference of policies miss, on synthetic visits."""

from dataclasses import dataclass

import numpy as np

from pmt_ray.envs.schedules import draw_schedule
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rate_interval import Sample, Sampling, margins
from tests.synthetic import STICKY

TAU = 100
RATES = np.array([1.0, 1.1, 1.2])
# Each draws factors with a mean of 1. A rare reward comes once in about 20 visits.
REWARDS = {
    "normal": lambda rng, shape: rng.normal(1, 1, shape),
    "lognormal": lambda rng, shape: rng.lognormal(-(1.5**2) / 2, 1.5, shape),
    "rare": lambda rng, shape: (rng.random(shape) < 1 / (20 * shape[1])) * 20.0 * shape[1],
}
DRAWS = {"step": TAU, "visit": 1}


@dataclass(frozen=True)
class Design:
    pool: int = 0  # or else a direct trace
    horizon: int = 0
    switching: object = "random"
    seeds: int = 1
    tasks: int = 3
    resumes: bool = False  # Each draw then lasts for four visits.
    # A baseline pays this share of the rates. Half of its visits have the same luck, and its pool is twice as large.
    baseline: float = 0

    def outcomes(self, rewards: str, draws: str, repeats: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of the error of each repeat, and of how far its interval reaches below and above."""
        sampling = Sampling(Problem(self.switching, self.tasks), TAU, self.pool > 0, self.resumes)
        truth, found = sampling.problem.shares @ RATES[: self.tasks] * (1 - self.baseline), []
        for _ in range(repeats):
            errors = [self._sample(sampling, rewards, draws, rng).error for _ in range(self.seeds)]
            found.append((np.mean([error.rate for error in errors]) - truth, *margins(errors)))
        return np.transpose(found)

    def _sample(self, sampling: Sampling, rewards: str, draws: str, rng: np.random.Generator) -> Sample:
        def luck(visits: int) -> np.ndarray:
            factors = REWARDS[rewards](rng, (visits, DRAWS[draws])).mean(axis=1)
            return factors.repeat(4)[:visits] if self.resumes else factors

        def sample(factors: list[np.ndarray], scale: float) -> Sample:
            rates = [scale * rate * own for rate, own in zip(RATES, factors, strict=False)]
            return Sample.of(rates, sampling, any(own.any() for own in rates))

        counts = [self.pool] * self.tasks
        if not self.pool:
            counts = np.bincount(draw_schedule(self.switching, self.tasks, self.horizon, rng), minlength=self.tasks)
        own = [luck(count) for count in counts]
        if not self.baseline:
            return sample(own, 1)
        paired = [np.where(rng.random(len(factors)) < 0.5, factors, luck(len(factors))) for factors in own]
        return sample(own, 1) - sample([np.append(factors, luck(self.pool)) for factors in paired], self.baseline)


DESIGNS = {
    "ρ, pool of 16": Design(pool=16),
    "ρ, pool of 16, one task": Design(pool=16, tasks=1),
    "ρ, pool of 16, mean of 3 seeds": Design(pool=16, seeds=3),
    "ρ, pool of 256": Design(pool=256),
    "ρ, direct, `random`": Design(horizon=1000),
    "ρ, direct, `cycle`": Design(horizon=1000, switching="cycle"),
    "ρ, direct, a sticky matrix": Design(horizon=1000, switching=STICKY),
    "ρ, direct, `resume`": Design(horizon=1000, resumes=True),
    "Difference, pools of 16 and 32": Design(pool=16, baseline=0.7),
    "Difference, pools of 16 and 32, one task": Design(pool=16, tasks=1, baseline=0.7),
    "Difference, pools of 256 and 512": Design(pool=256, baseline=0.7),
    "Difference, direct": Design(horizon=1000, baseline=0.7),
}


def summary(outcomes: np.ndarray) -> tuple[float, float, float]:
    """The share of misses, the share with an open end, and the median width over the one that would just cover."""
    errors, below, above = outcomes
    covers, widths = (-above <= errors) & (errors <= below), below + above
    return 1 - covers.mean(), np.isinf(widths).mean(), np.median(widths) / (2 * np.quantile(abs(errors), 0.95))


def print_pool_coverage(repeats: int = 1000) -> None:
    cases = [(rewards, draws) for rewards in REWARDS for draws in DRAWS]
    print(f"Misses in {repeats:,} repeats, and in brackets the share with an open end.\n")
    headings = ["Interval", *(f"{rewards.title()}, each {draws}" for rewards, draws in cases), "Width on normal"]
    print(f"| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    for name, design in DESIGNS.items():
        rng = np.random.default_rng(0)
        found = [summary(design.outcomes(*case, repeats, rng)) for case in cases]
        cells = " | ".join(f"{misses:.1%} ({is_open:.0%})" for misses, is_open, _ in found)
        print(f"| {name} | {cells} | {found[0][2]:.2f}, {found[1][2]:.2f} |", flush=True)


if __name__ == "__main__":
    print_pool_coverage()
