"""P, P², P⁴ and so on, with which t steps cost log t products."""

import numpy as np

from pmt_ray.chains.chain import Chain, Vector
from pmt_ray.chains.limits import MOST_DENSE_STATES, Skipped, skip_above

# Beyond this, one step changes a distance by less than rounding does.
MOST_STEPS = 10**14
_MOST_BYTES = 2 * 10**9
# A distance that equals ε but for rounding counts as within it.
ROUNDING = 1e-13


class Powers:
    def __init__(self, chain: Chain):
        self._chain = chain
        self._squares: list[Vector] = []

    def __getitem__(self, level: int) -> Vector:
        """P to the power 2^level."""
        skip_above(MOST_DENSE_STATES, len(self._chain))
        most_steps = min(MOST_STEPS, 2 ** min(60, _MOST_BYTES // (8 * len(self._chain) ** 2)))
        if 2**level >= 2 * most_steps:
            raise Skipped(f"it needs more than {most_steps:.2g} steps, which is the limit for a chain of this size")
        while len(self._squares) <= level:
            square = self._squares[-1] @ self._squares[-1] if self._squares else self._chain.dense()
            # Products of smaller entries would be subnormal, which is many times slower.
            np.putmask(square, square < 1e-150, 0)
            # Without this, rounding in the rows' sums would grow with the power.
            square /= square.sum(axis=1, keepdims=True)
            self._squares.append(square)
        return self._squares[level]

    def advance(self, rows: Vector, steps: int) -> Vector:
        """rows·Pˢᵗᵉᵖˢ."""
        for level in range(steps.bit_length()):
            if steps >> level & 1:
                rows = rows @ self[level]
        return rows
