import itertools
import math
from decimal import Decimal, getcontext

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse, stats

from pmt_ray import exact_measures
from pmt_ray.chains.chain import Chain
from pmt_ray.chains.long_run import Summed, long_run_of
from pmt_ray.chains.spectrum import spectral_gap
from tests.chains.twins import ring


def first_time(is_met):
    """The least t ≥ 1 that meets a condition which then stays met."""
    low, high = 0, 10**13
    while high - low > 1:
        low, high = (low, (low + high) // 2) if is_met((low + high) // 2) else ((low + high) // 2, high)
    return high


@pytest.mark.parametrize("p", [0.2, 1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("ratio", [1, 3])
def test_two_states(p, ratio):
    getcontext().prec = 50
    q = ratio * p
    found = exact_measures([[1 - p, p], [q, 1 - q]], [0, 1], epsilon=0.07)
    gap, far, epsilon = Decimal(p) + Decimal(q), Decimal(q) / (Decimal(p) + Decimal(q)), Decimal(0.07)  # noqa: RUF032

    assert found["stationary"] == approx([q / (p + q), p / (p + q)], rel=1e-14)
    assert found["bias"] == approx(np.array([-p, q]) / (p + q) ** 2, rel=1e-13)
    assert found["t_mix"] == first_time(lambda t: far * (1 - gap) ** t <= epsilon)
    assert found["t_cesaro"] == first_time(lambda t: far * (1 - gap) * (1 - (1 - gap) ** t) / gap <= epsilon * t)
    assert found["t_ret"] == first_time(lambda t: far * (1 - (1 - gap) ** t) / gap <= epsilon * t)
    assert [found[key] * p**power for key, power in (("spectral_gap", -1), ("hitting_diameter", 1))] == approx(
        [1 + ratio, 1], rel=1e-13
    )
    assert (found["bottleneck_ratio"] / q, found["graph_diameter"]) == approx((1, 1))


@pytest.mark.parametrize("size", [5, 12, 101])
def test_lazy_cycle(size):
    found = exact_measures(ring(size))
    angles = 2 * np.pi * np.arange(size) / size
    eigenvalues = (1 + np.cos(angles)) / 2

    assert found["stationary"] == approx(np.full(size, 1 / size))
    assert found["spectral_gap"] == approx(1 - eigenvalues[1])
    assert found["t_mix"] == first_time(lambda t: abs(np.fft.ifft(eigenvalues**t).real - 1 / size).sum() <= 0.5)
    assert found["hitting_times"][0] == approx([2 * k * (size - k) for k in range(size)])
    assert (found["graph_diameter"], found["bottleneck_ratio"]) == approx((size // 2, 0.5 / (size // 2)))
    assert found["bottleneck_is_bound"] == (size > 20)


def hypercube(dimensions):
    states = np.arange(2**dimensions)
    flips = sum(sparse.csr_array((np.ones(len(states)), (states, states ^ 1 << bit))) for bit in range(dimensions))
    return sparse.csr_array(sparse.eye_array(len(states)) + flips / dimensions) / 2


@pytest.mark.parametrize("n", [2, 4, 8])
def test_lazy_hypercube(n):
    found, weights = exact_measures(hypercube(n)), np.arange(n + 1)
    # The number of ones is Ehrenfest's urn, and the walk is uniform given that number.
    urn = (np.eye(n + 1) + np.diag(weights[1:], -1) / n + np.diag(weights[:0:-1], 1) / n) / 2
    binomial = stats.binom.pmf(weights, n, 0.5)
    t_mix = next(t for t in itertools.count() if abs(np.linalg.matrix_power(urn, t)[0] - binomial).sum() <= 0.5 + 1e-12)
    across = 2 * sum(binomial[: k + 1].sum() / (binomial[k] * (n - k) / n) for k in range(n))

    assert (found["t_mix"], found["graph_diameter"]) == (t_mix, n)
    assert (found["spectral_gap"], found["hitting_diameter"]) == approx((1 / n, across))
    assert found["bottleneck_ratio"] == approx(0.5 / n) if n <= 4 else 1 <= found["bottleneck_ratio"] * 2 * n < 2


@pytest.mark.parametrize(("size", "up", "down"), [(7, 0.3, 0.2), (300, 0.1, 0.4), (300, 0.4, 0.1)])
def test_birth_and_death(size, up, down):
    matrix = np.diag(np.full(size - 1, up), 1) + np.diag(np.full(size - 1, down), -1)
    found = exact_measures(matrix + np.diag(1 - matrix.sum(axis=1)))
    shares = (up / down) ** np.arange(size) / ((up / down) ** np.arange(size)).sum()
    climb = (np.cumsum(shares) / (shares * up))[:-1].sum()
    descent = (np.cumsum(shares[::-1]) / (shares[::-1] * down))[:-1].sum()

    # Down to shares of 1e-180, each to its own last digits.
    np.testing.assert_allclose(found["stationary"], shares, rtol=1e-11)
    assert found["hitting_diameter"] == approx(max(climb, descent), rel=1e-11)
    assert found["spectral_gap"] == approx(up + down - 2 * math.sqrt(up * down) * math.cos(math.pi / size))
    assert found["graph_diameter"] == size - 1


@pytest.mark.slow
def test_shares_too_small_for_a_float_leave_the_rest_right():
    size = 6000
    matrix = sparse.diags_array([np.full(size - 1, 0.1), np.full(size - 1, 0.4)], offsets=[-1, 1])
    found = exact_measures(matrix + sparse.diags_array(1 - matrix.sum(axis=1)))
    assert found["stationary"][::-1][:50] == approx(0.75 * 0.25 ** np.arange(50), rel=1e-12, abs=0)
    assert found["spectral_gap"] in (None, approx(0.5 - 0.4 * math.cos(math.pi / size)))


def test_the_uniform_chain_breaks_the_papers_bound_on_the_hitting_diameter():
    found = exact_measures(np.full((30, 30), 1 / 30))
    assert [found[key] for key in ("t_mix", "t_cesaro", "graph_diameter", "spectral_gap")] == approx([1, 1, 1, 1])
    assert found["hitting_diameter"] == approx(30)


def test_a_distance_of_exactly_epsilon_is_within():
    found = exact_measures([[0.75, 0.25], [0.25, 0.75]], [0, 1])
    assert (found["t_mix"], found["t_cesaro"]) == (1, 1)
    assert exact_measures(np.full((2, 2), 0.5), [0, 1], epsilon=0.1)["t_ret"] == 5


def test_a_periodic_chain_has_a_cesaro_time_and_no_mixing_time():
    found = exact_measures(ring(10, 1, 0), np.arange(10) == 0, epsilon=0.05)
    assert (found["period"], found["t_mix"], found["spectral_gap"], found["hitting_diameter"]) == (10, math.inf, 0, 9)
    # One lap is uniform. The average of h steps last misses at 11, with two rewards.
    assert (found["t_cesaro"], found["t_ret"]) == (10, 14)
    assert "period 10" in found["notes"][0]
    assert exact_measures(ring(10, 1, 0), lazy=True)["spectral_gap"] == approx(1 - math.cos(math.pi / 10))


def test_a_reducible_chain_is_explained_and_smoothing_joins_it():
    found = exact_measures(np.eye(2), [0, 1])
    assert (found["stationary"], found["t_ret"], found["t_mix"], found["spectral_gap"]) == (None, None, math.inf, 0)
    assert "2 recurrent classes" in found["notes"][0]
    joined = exact_measures(np.eye(2), [0, 1], smoothing=1e-9)
    assert (joined["gain"], joined["hitting_diameter"]) == approx((0.5, 1e9 + 2), rel=1e-12)


def test_transient_states_are_left_out_and_that_is_said():
    found = exact_measures([[0.5, 0.5, 0], [0, 0.9, 0.1], [0, 0.3, 0.7]], [9, 0, 1])
    assert (*found["stationary"], found["gain"], found["hitting_diameter"]) == approx((0, 0.75, 0.25, 0.25, 10))
    assert "Transient states, 1 here" in found["notes"][0]
    assert exact_measures([[0.5, 0.5], [0, 1]], [1, 2])["t_mix"] == 0


@pytest.mark.slow
def test_a_large_chain_skips_dense_measures_and_gives_the_rest():
    size = 20_000
    found = exact_measures(ring(size))
    assert (found["t_mix"], found["t_cesaro"], found["hitting_diameter"]) == (None, None, None)
    assert "t_mix: skipped, because the chain has 20,000 states, and the limit is 2,500." in found["notes"]
    assert found["stationary"] == approx(np.full(size, 1 / size))
    assert found["spectral_gap"] == approx(math.sin(math.pi / size) ** 2, rel=1e-6)
    assert found["bottleneck_ratio"] == approx(1 / size, rel=0.01)


@pytest.mark.parametrize(("size", "forward", "backward"), [(4001, 0.5, 0.1), (4001, 0.5, 0.5), (901, 0.9, 0.1)])
def test_the_gap_of_a_large_ring_is_found_wherever_it_lies(size, forward, backward):
    roots = np.exp(2j * np.pi * np.arange(1, size) / size)
    expected = 1 - abs(1 - forward - backward + forward * roots + backward / roots).max()
    chain = Chain(sparse.csr_array(ring(size, forward, backward)), np.zeros(size))
    assert spectral_gap(long_run_of(chain)) == approx(expected, rel=1e-5)


def test_a_large_fast_chain_needs_no_factors():
    rewards = np.arange(2**13) & 1
    long_run = long_run_of(Chain(hypercube(13), rewards))
    assert isinstance(long_run, Summed)
    assert long_run.bias(rewards) == approx(13 * (rewards - 0.5))
    assert spectral_gap(long_run) == approx(1 / 13)
