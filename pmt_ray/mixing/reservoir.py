"""Mergeable reservoir sampling.

Every step draws a random key, and a reservoir keeps the steps with the smallest keys. Merging is therefore
commutative and associative: the sample is uniform, and the same in whatever order its parts arrive.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


def cutoff_for(size: int, num_steps: int) -> float:
    """A key that `size` of all the steps lie below, so that no part need send any step above it.

    By Chernoff's bound, fewer lie below it with a chance under e⁻⁵⁰.
    """
    return (size + 10 * math.sqrt(size) + 100) / num_steps if size else 0.0


@dataclass(frozen=True)
class Reservoir:
    keys: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    steps: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def sample(cls, num_steps: int, cutoff: float, rng: np.random.Generator) -> "Reservoir":
        """Those of the steps 0 .. num_steps − 1 whose keys are below `cutoff`."""
        keys = rng.random(num_steps)
        steps = np.flatnonzero(keys < cutoff)
        return cls(keys[steps], steps)

    def merge(self, other: "Reservoir", size: int) -> "Reservoir":
        """A uniform sample, without replacement, of at most `size` from two disjoint sets of steps."""
        keys, steps = np.append(self.keys, other.keys), np.append(self.steps, other.steps)
        kept = np.argpartition(keys, size)[:size] if len(keys) > size else slice(None)
        return Reservoir(keys[kept], steps[kept])
