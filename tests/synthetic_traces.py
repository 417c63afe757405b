"""Steady traces whose reward rate is known."""

import math
from dataclasses import dataclass

RARE = 0.05
# How to draw rewards of each kind, and their mean.
KINDS = {
    "normal": (lambda rng, size: rng.normal(1, 1, size), 1.0),
    "lognormal": (lambda rng, size: rng.lognormal(0, 1.5, size), math.exp(1.5**2 / 2)),
    "rare": (lambda rng, size: 1.0 * (rng.random(size) < RARE), RARE),
    "gamma": (lambda rng, size: rng.gamma(0.2, 5, size), 1.0),
    "Pareto": (lambda rng, size: rng.pareto(2.5, size), 1 / 1.5),
}


@dataclass(frozen=True)
class Visits:
    """A reward is drawn for each visit of `tau` steps, and so for each step if `tau` is 1."""

    kind: str
    visits: int
    tau: int = 1

    @property
    def rate(self):
        return KINDS[self.kind][1]

    def __call__(self, rng):
        return KINDS[self.kind][0](rng, self.visits).repeat(self.tau)

    def __str__(self):
        return f"{self.kind}, {self.visits:,} " + ("steps" if self.tau == 1 else f"visits of {self.tau:,}")
