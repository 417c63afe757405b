"""Mergeable reservoir sampling.

Every step draws a random key, and a reservoir keeps the steps with the smallest keys. Merging is therefore
commutative and associative: the sample is uniform, and the same in whatever order its parts arrive.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Reservoir:
    keys: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    steps: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def sample(cls, num_steps: int, size: int, rng: np.random.Generator) -> "Reservoir":
        """A uniform sample, without replacement, of at most `size` of the steps 0 .. num_steps − 1."""
        return cls(rng.random(num_steps), np.arange(num_steps))._smallest(size)

    def merge(self, other: "Reservoir", size: int) -> "Reservoir":
        """A sample of the union of two disjoint sets of steps. Each must have been sampled with `size` or more."""
        return Reservoir(np.append(self.keys, other.keys), np.append(self.steps, other.steps))._smallest(size)

    def candidates(self, other: "Reservoir", size: int) -> "Reservoir":
        """The part of `other` that a merge could keep, which late in a trace is very little."""
        if len(self.keys) < size:
            return other
        kept = other.keys < self.keys.max(initial=0)
        return Reservoir(other.keys[kept], other.steps[kept])

    def _smallest(self, size: int) -> "Reservoir":
        if len(self.keys) <= size:
            return self
        kept = np.argpartition(self.keys, size)[:size]
        return Reservoir(self.keys[kept], self.steps[kept])
