"""A finite Markov chain with a reward for each state."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector = NDArray[np.float64]
States = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Chain:
    """P = matrix + jump/n in every entry. The second part is the paper's smoothing, which is never written out."""

    matrix: sparse.csr_array
    rewards: Vector
    jump: float = 0.0

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def work_per_step(self) -> int:
        """In multiplications, with the fixed cost of a call."""
        return self.matrix.nnz + 4 * len(self) + 20_000

    def apply(self, values: Vector) -> Vector:
        """P·values: what is expected one step on."""
        return self.matrix @ values + self.jump * values.mean(axis=0) if self.jump else self.matrix @ values

    def push(self, mass: Vector) -> Vector:
        """mass·P: where it is one step on."""
        return self._transposed @ mass + self.jump * mass.mean(axis=0)

    def dense(self) -> Vector:
        return self.matrix.toarray() + self.jump / len(self)

    def lazy(self) -> "Chain":
        """(P + I)/2, which has the same stationary distribution and is never periodic."""
        return replace(self, matrix=((self.matrix + sparse.eye_array(len(self))) / 2).tocsr(), jump=self.jump / 2)

    def on(self, states: States) -> "Chain":
        """The chain on a set of states that it never leaves."""
        return self if len(states) == len(self) else Chain(self.matrix[states][:, states], self.rewards[states])

    @cached_property
    def with_hub(self) -> sparse.csr_array:
        """P as a sparse matrix, in which a jump passes through one more state, that takes no time."""
        if not self.jump:
            return self.matrix
        ones = np.ones((len(self), 1))
        return sparse.block_array([[self.matrix, self.jump * ones], [ones.T / len(self), None]], format="csr")

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T
