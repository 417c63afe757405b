"""Random chains and MDPs, against brute force, QuantEcon and the known inequalities."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from quantecon import MarkovChain
from scipy import sparse

from pmt_ray import FiniteMDP, exact_measures
from pmt_ray.chains.chain import Chain
from pmt_ray.chains.long_run import Factored, long_run_of
from pmt_ray.chains.mdp import chain_of
from pmt_ray.chains.myopia import estimate_errors, improvement_run
from pmt_ray.chains.optimal import optimal_policy
from pmt_ray.chains.powers import Powers
from pmt_ray.chains.regions import swept_bottleneck_ratio
from pmt_ray.chains.return_time import _by_halving
from pmt_ray.chains.spectrum import _by_arnoldi, spectral_gap
from pmt_ray.logs import estimate
from tests.chains import twins

seeds = st.integers(0, 10**6)
fewer = settings(max_examples=60)


@pytest.mark.slow
@given(seeds, st.sampled_from([0.41, 0.23, 0.031]), st.sampled_from([0, 0, 0.01]), st.booleans())
def test_every_measure_equals_its_definition(seed, epsilon, smoothing, lazy):
    given_matrix, rewards = twins.random_chain(seed)
    found = exact_measures(given_matrix, rewards, epsilon=epsilon, smoothing=smoothing, lazy=lazy)
    matrix = (given_matrix + smoothing) / (1 + smoothing * len(rewards))
    matrix = (matrix + np.eye(len(matrix))) / 2 if lazy else matrix
    (stationary,), bias = MarkovChain(matrix).stationary_distributions, twins.bias(matrix, rewards)
    gap = 1 - np.sort(abs(np.linalg.eigvals(matrix)))[-2]
    assume(found["period"] > 1 or gap > 1e-3)

    np.testing.assert_allclose(found["stationary"], stationary, rtol=1e-11)
    assert found["period"] == MarkovChain(matrix).period
    assert found["bias"] == approx(bias, abs=1e-9)
    assert found["spectral_gap"] == approx(gap, abs=1e-5)
    assert found["t_mix"] == (twins.mixing_time(matrix, stationary, epsilon) if found["period"] == 1 else math.inf)
    assert found["t_cesaro"] == twins.cesaro_time(matrix, stationary, epsilon)
    assert found["t_ret"] == twins.return_time(matrix, rewards, epsilon, int(np.ptp(bias) / epsilon) + 10)
    assert found["hitting_times"] == approx(twins.hitting_times(matrix), rel=1e-8)
    assert found["graph_diameter"] == twins.graph_diameter(matrix)
    assert found["bottleneck_ratio"] == approx(twins.bottleneck_ratio(matrix, stationary))


@fewer
@given(seeds)
def test_both_searches_for_t_ret_agree(seed):
    matrix, rewards = twins.random_chain(seed)
    found, chain = exact_measures(matrix, rewards, epsilon=0.011), Chain(sparse.csr_array(matrix), rewards)
    assert _by_halving(Powers(chain), found["bias"], rewards - found["gain"], 0.011, 25) == found["t_ret"]


@pytest.mark.slow
@fewer
@given(seeds)
def test_the_known_inequalities_hold(seed):
    matrix, rewards = twins.random_chain(seed, most_states=12)
    found = exact_measures(matrix, rewards)
    t_mix, ratio, gap = found["t_mix"], found["bottleneck_ratio"], found["spectral_gap"]
    assert t_mix >= 1 / (4 * ratio) - 1e-9
    assert 2 * t_mix >= found["graph_diameter"]
    assert gap == 0 or t_mix >= (1 / gap - 1) * math.log(2) - 1e-9
    assert found["t_cesaro"] <= 4 * found["hitting_diameter"] + 1
    assert found["bias_span"] <= np.ptp(rewards) * found["hitting_diameter"] + 1e-9
    assert swept_bottleneck_ratio(Factored(Chain(sparse.csr_array(matrix), rewards))) >= ratio - 1e-12

    # Cheeger's inequality is for a lazy, reversible chain.
    flows = found["stationary"][:, None] * matrix
    found = exact_measures((flows + flows.T) / 2 / found["stationary"][:, None], lazy=True)
    assert found["bottleneck_ratio"] ** 2 / 2 <= found["spectral_gap"] <= 2 * found["bottleneck_ratio"] + 1e-12


@pytest.mark.slow
@given(seeds)
def test_the_optimal_policy_is_best_from_every_state(seed):
    transitions, rewards = twins.random_mdp(seed)
    mdp = FiniteMDP(transitions, rewards)
    chain = chain_of(mdp, optimal_policy(mdp))
    assert twins.limit(chain.dense()) @ chain.rewards == approx(twins.best_gains(transitions, rewards))
    assert Factored(chain).bias(chain.rewards) == approx(twins.bias(chain.dense(), chain.rewards), abs=1e-7)


@pytest.mark.slow
@fewer
@given(seeds, st.sampled_from([0, 0.02]))
def test_the_best_diameter_equals_value_iteration(seed, smoothing):
    transitions, rewards = twins.random_mdp(seed)
    found = exact_measures(FiniteMDP(transitions, rewards), smoothing=smoothing)
    transitions = (transitions + smoothing) / (1 + smoothing * len(rewards))
    assume(MarkovChain(transitions.mean(axis=1)).is_irreducible)
    assert found["best_diameter"] == approx(twins.best_diameter(transitions))
    assert found["gain"] in (None, approx(twins.best_gains(transitions, rewards)[0]))


@pytest.mark.parametrize("smoothing", [0, 0.01])
def test_independent_parts_keep_their_own_diameters(smoothing):
    tasks, places = np.array([[0.99, 0.01], [0.04, 0.96]]), twins.ring(6).toarray()
    task_of, place_of = np.divmod(np.arange(12), 6)
    found = exact_measures(
        np.kron(tasks, places), tasks=task_of, within_task=place_of, region=task_of == 0, smoothing=smoothing
    )
    tasks, places = ((part + smoothing * 12 / len(part)) / (1 + smoothing * 12) for part in (tasks, places))
    assert (found["task_diameter"], found["residence_time"]) == approx((1 / tasks[0, 1], 1 / tasks[0, 1]))
    assert found["within_task_diameter"] == approx(twins.hitting_times(places).max())


def test_an_arc_of_a_ring_has_two_boundary_states():
    found = exact_measures(twins.ring(10), region=range(4))
    keys = ("region_mass", "boundary_mass", "interior_mass", "boundary_states", "residence_time")
    assert [found[key] for key in keys] == approx([0.4, 0.2, 0.2, 2, 8])


@pytest.mark.parametrize("period", [1, 3])
def test_arnoldi_finds_a_gap_that_is_not_near_one(period):
    """Eigenvalues of a product chain are products, so the slowest are those of its small, nearly periodic part."""
    rng = np.random.default_rng(period)
    fast = sparse.csr_array((np.full(2400, 0.125), (np.arange(2400) // 8, rng.integers(300, size=2400))))
    fast = sparse.csr_array(0.9 * fast + 0.1 * twins.ring(300, 1, 0))
    slow = twins.ring(3, 0.98, 0.005) if period == 3 else twins.ring(3, 0.02, 0.005)
    chain = Chain(sparse.kron(slow, fast, format="csr"), np.zeros(900))
    long_run, expected = long_run_of(chain), 1 - np.sort(abs(np.linalg.eigvals(slow.toarray())))[-2]
    assert (_by_arnoldi(long_run, True), spectral_gap(long_run)) == approx((expected, expected))


def test_the_error_of_an_h_step_estimate_has_its_closed_form():
    chain = Chain(sparse.csr_array([[0.99, 0.01], [0.03, 0.97]]), np.array([0.0, 1.0]))
    for row in estimate_errors(Factored(chain)):
        decayed = (1 - 0.96 ** row["h"]) / (0.04 * row["h"])
        assert (row["worst_error"], row["mean_error"]) == approx((0.75 * decayed, 0.375 * decayed))


@settings(max_examples=10)
@given(seeds, st.sampled_from([1, 4]))
def test_greedy_steps_never_lower_the_transient_value(seed, backups):
    steps = improvement_run(FiniteMDP(*twins.random_mdp(seed)), backups)
    assert np.diff([step["transient"] for step in steps]).min() >= -1e-9
    assert min(step["greedy_gain"] for step in steps) >= 0


def test_a_greedy_step_can_lower_the_reward_rate():
    """Action 0 pays 1 and goes home. Three of action 1 in a row lead to a state that pays 100."""
    transitions = np.eye(4)[[[0, 1], [0, 2], [0, 3], [0, 0]]]
    rates = [step["limiting"] for step in improvement_run(FiniteMDP(transitions, [[1, 0]] * 3 + [[100, 100]]), 1)]
    assert [rates[0], rates[1], rates[-1]] == approx([(0.5 * 14 + 100) / 15, 1, 25])


@pytest.mark.slow
def test_the_sampled_estimator_follows_the_law_of_the_exact_variance():
    matrix, rewards = np.array([[0.8, 0.15, 0.05], [0.3, 0.6, 0.1], [0.2, 0.2, 0.6]]), np.array([0.0, 1.0, 3.0])
    found = exact_measures(matrix, rewards)
    centred = rewards - found["gain"]
    variance = found["stationary"] @ (2 * centred * found["bias"] - centred**2)
    law = 2 * 0.915965594 * variance / 0.07**2  # twice Catalan's constant
    trace = rewards[MarkovChain(matrix).simulate(8_000_000, random_state=0)]
    assert law > 1000
    assert estimate(trace, epsilon=0.07).t_ret == approx(law, rel=0.1)
