"""The spectral gap of an irreducible, aperiodic chain: 1 less the second largest modulus of an eigenvalue.

Eigenvalues are taken as ν = 1 − λ, so that a small gap keeps its digits, and in the basis scaled by √μ, where they are
least sensitive. Those of an irreversible chain can still be lost in rounding, so two separate calculations must agree.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from pmt_ray.chains.chain import Chain, Vector
from pmt_ray.chains.limits import MOST_DENSE_STATES, MOST_STEPPING_WORK, Skipped
from pmt_ray.chains.long_run import Factored, LongRun

_QUICKLY_DENSE = 700
_AGREEMENT = 1e-5
_LEAST_GAP = 1e-13  # times the largest chance of leaving a state


def spectral_gap(long_run: LongRun) -> float:
    """1 − |λ₂|, where λ₂ is the eigenvalue of P with the second largest modulus."""
    chain = long_run.chain
    if len(chain) == 1:
        return 1.0
    moves = chain.matrix - sparse.diags_array(chain.matrix.diagonal())
    leaving = moves.sum(axis=1)
    flows = sparse.diags_array(long_run.stationary) @ moves
    if (abs(flows - flows.T) - 1e-11 * flows).max() < 1e-290:
        gap = _reversible_gap(long_run, sparse.diags_array(leaving) - moves.sqrt().multiply(moves.T.sqrt()))
    else:
        root = _root(long_run)
        scaled = sparse.diags_array(root) @ moves @ sparse.diags_array(1 / root)
        gap = _irreversible_gap(long_run, sparse.diags_array(leaving) - scaled)
    if gap < _LEAST_GAP * leaving.max():
        raise Skipped(f"it is above 0, but below {_LEAST_GAP * leaving.max():.0e}, which is the limit of rounding")
    return gap


def _reversible_gap(long_run: LongRun, laplacian: sparse.sparray) -> float:
    chain = long_run.chain
    if len(chain) <= MOST_DENSE_STATES:
        return _gap_of(chain, linalg.eigvalsh(laplacian.toarray()))
    if isinstance(long_run, Factored):
        with suppress(ArpackError):
            options = {"v0": _random(chain, 0), "maxiter": 30, "return_eigenvectors": False}
            slow = eigsh(laplacian.tocsc(), 2, sigma=-1e-12, **options)
            if 2 * chain.matrix.diagonal().min() >= slow.max():  # Then no eigenvalue is as near −1.
                return _gap_of(chain, slow)
            return _gap_of(chain, np.append(slow, eigsh(laplacian.tocsc(), 1, sigma=2 + 1e-12, **options)))
    return _by_arnoldi(long_run, transposed=False)


def _irreversible_gap(long_run: LongRun, laplacian: sparse.sparray) -> float:
    chain = long_run.chain

    def densely(again: bool) -> float:
        matrix = laplacian.T.toarray()[::-1, ::-1] * (1 + 1e-15 * _random(chain, 1)) if again else laplacian.toarray()
        return _gap_of(chain, linalg.eigvals(matrix))

    if len(chain) <= _QUICKLY_DENSE:
        return _twice(densely)
    try:
        near_one, is_sure = _near_one(long_run, 0)
        if is_sure:
            return _agreed(near_one, _near_one(long_run, 1)[0])
        gap = _by_arnoldi(long_run, transposed=False)
        return (
            near_one if math.isclose(gap, near_one, rel_tol=_AGREEMENT) else _agreed(gap, _by_arnoldi(long_run, True))
        )
    except Skipped:
        if len(chain) > MOST_DENSE_STATES:
            raise
        return _twice(densely)


def _near_one(long_run: LongRun, seed: int) -> tuple[float, bool]:
    """The gap of the eigenvalues nearest 1, and whether no other can have a smaller one."""
    if not isinstance(long_run, Factored):
        return math.nan, False
    chain, root = long_run.chain, _root(long_run)
    # The bias inverts I − P, with factors that are at hand.
    inverse = LinearOperator(chain.matrix.shape, lambda x: root * long_run.bias(x.ravel() / root), dtype=np.float64)
    try:
        found = 1 / eigs(inverse, 12, ncv=40, v0=_random(chain, seed), tol=1e-8, maxiter=2, return_eigenvectors=False)
    except ArpackError:
        return math.nan, False
    gap, staying = _least_gap(found), chain.matrix.diagonal().min()
    # By Gershgorin, |1 − λ|² ≤ (1 − |λ|²)/staying.
    return gap, abs(found).max() ** 2 * staying > 2 * gap


def _by_arnoldi(long_run: LongRun, transposed: bool) -> float:
    """The gap by Arnoldi's method on a power of P, which ranks eigenvalues as P does, and spreads them out."""
    chain, root = long_run.chain, _root(long_run)

    def ahead(values: Vector, steps: int) -> Vector:
        values = values * root if transposed else values / root
        for _ in range(steps):
            values = chain.push(values) if transposed else chain.apply(values)
        values = values / root if transposed else values * root
        return values - root * (root @ values)

    start = ahead(_random(chain, int(transposed)), 0)
    power = next((p for p in (16, 8, 4, 2) if linalg.norm(ahead(start, p)) > 1e-4 * linalg.norm(start)), 1)
    most_steps = min(5 * MOST_STEPPING_WORK // chain.work_per_step, 2000 * power)
    operator = LinearOperator(chain.matrix.shape, lambda values: ahead(values.ravel(), power), dtype=np.float64)
    try:
        restarts = max(1, most_steps // (36 * power))
        found = eigs(operator, 4, ncv=40, v0=start, tol=1e-7, maxiter=restarts, return_eigenvectors=False)
    except ArpackError:
        raise Skipped(f"its eigenvalues were not told apart in {most_steps:,} steps, the limit at this size") from None
    return float(1 - abs(found).max() ** (1 / power))


def _gap_of(chain: Chain, eigenvalues: NDArray) -> float:
    """The gap, from `eigenvalues` of I − P without its smoothing. The stationary one must be among them."""
    return _least_gap(np.delete(eigenvalues, np.argmin(abs(eigenvalues))) + chain.jump)


def _least_gap(eigenvalues: NDArray) -> float:
    """1 − |1 − ν|, in a form that does not cancel."""
    return float(((2 * eigenvalues.real - abs(eigenvalues) ** 2) / (1 + abs(1 - eigenvalues))).min())


def _twice(calculate: Callable[[bool], float]) -> float:
    return _agreed(calculate(False), calculate(True))


def _agreed(first: float, second: float) -> float:
    if not math.isclose(first, second, rel_tol=_AGREEMENT):
        raise Skipped(f"rounding decides it: two calculations gave {first:.7g} and {second:.7g}")
    return first


def _root(long_run: LongRun) -> Vector:
    return np.sqrt(np.maximum(long_run.stationary, 1e-280))


def _random(chain: Chain, seed: int) -> Vector:
    return np.random.default_rng(seed).standard_normal(len(chain))
