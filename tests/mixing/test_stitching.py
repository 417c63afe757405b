"""Stitched traces against the literal estimator, and the resampled method against long direct traces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray.envs.schedules import RULES
from pmt_ray.mixing.last_miss import Tilted, fill_levels, outline, stitched_return_times
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import draws_for, long_run
from pmt_ray.mixing.stitchers import stitcher_of
from pmt_ray.mixing.stitching import Draws
from pmt_ray.mixing.visit_pool import VisitPool
from tests.conftest import first_is_quick
from tests.synthetic import STICKY, Tasks
from tests.twins import exact_return_times, scanned_return_time


def mean_time(pool, problem, traces=400, seed=0):
    stitcher = stitcher_of(pool, problem)
    draws = Draws.suited_to(stitcher, traces, np.random.SeedSequence(seed))
    return np.mean([stitcher.return_times(draw) for draw in draws])


@given(st.sampled_from([1, 2, 7, 63, 64, 65, 128, 150]), st.sampled_from([0.125, 0.25, 1, 4]), st.integers(0, 10**6))
def test_a_stitched_trace_gives_what_a_scan_of_its_rewards_gives(tau, epsilon, seed):
    rng = np.random.default_rng(seed)
    # Small whole numbers are summed exactly, and tie often.
    rewards = rng.integers(-2, 5, (4, tau)).astype(float)
    pool, trace = VisitPool.of(rewards.ravel(), tau, [1, 3]), rng.integers(4, size=9)
    tilted, levels = Tilted(pool.sums, pool.steps, pool.members, np.ones(4), float(epsilon)), np.empty((2, 2, 9))
    ends, peaks = outline(tilted)
    fill_levels(ends, peaks, trace, *levels)
    starts = rng.integers(9 * tau, size=30)
    times = stitched_return_times(tilted, peaks, trace, levels, *np.divmod(starts, tau))
    whole = rewards[pool.members[trace]].ravel()
    assert times.tolist() == [scanned_return_time(whole, epsilon, 1, start) for start in starts]


def test_a_cycle_of_steady_tasks_has_its_exact_value_with_ties_within():
    pool = VisitPool.of(np.repeat([-0.1, -0.3], 20), 5, [4, 4])
    exact = np.mean(exact_return_times((["-0.1"] * 5 + ["-0.3"] * 5) * 20, "0.02")[:10])
    assert mean_time(pool, Problem("cycle", 2, rel_error=0.1)) == pytest.approx(exact, rel=0.005)


def test_a_round_far_longer_than_the_law_suggests_is_not_cut_off():
    rates = np.repeat([0.0, 2.0], 200)
    exact = np.mean([scanned_return_time(np.tile(rates, 30), 0.1 + 1e-12, 1, start) for start in range(400)])
    pool = VisitPool.of(rates, 1, [1] * 400)
    assert mean_time(pool, Problem("cycle", 400, epsilon=0.1), traces=20) == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("switching", first_is_quick([*RULES, (STICKY,)]), ids=[*RULES, "matrix"])
def test_every_rule_agrees_with_direct_traces(switching):
    tasks, rng = Tasks((1, 2, 6), noise=4, switching=switching, tau=10, rel_error=0.25), np.random.default_rng(0)
    truth, error = tasks.truth(traces=10, horizon=100_000, rng=rng)
    assert error < 0.02 * truth
    assert mean_time(tasks.pool(20_000, rng), tasks.problem) == pytest.approx(truth, abs=3 * error + 0.025 * truth)


@pytest.mark.parametrize("switching", ["cycle", "random"])
def test_a_tiny_pool_is_corrected_to_be_unbiased(switching):
    """Uncorrected, a cycle would read 25% low. Corrected as a cycle is, random switching would read 17% high."""
    tasks, rng = Tasks((100, 100, 100), noise=1, switching=switching, tau=2), np.random.default_rng(0)
    problem = Problem(switching, 3, epsilon=0.1)
    small = np.mean([mean_time(tasks.pool(4, rng), problem, traces=1, seed=seed) for seed in range(600)])
    assert small == pytest.approx(mean_time(tasks.pool(30_000, rng), problem, traces=200), rel=0.06)


def test_constant_rewards_mix_at_once_with_no_margin():
    stitcher = stitcher_of(VisitPool.of(np.full(800, 0.1), 100, [4, 4]), Problem("random", 2, rel_error=0.01))
    found = long_run(stitcher, draws_for(stitcher, None, np.random.SeedSequence(0)), np.random.default_rng(0))
    assert (found.times.max(), found.margins.below, found.margins.above) == (1, 0, 0)


@pytest.mark.parametrize("epsilon", [1e-4, 1e-300])
def test_a_time_too_long_to_stitch_is_declined_at_once(epsilon):
    pool = Tasks((1, 2), noise=1).pool(4, np.random.default_rng(0))
    assert draws_for(stitcher_of(pool, Problem("random", 2, epsilon=epsilon)), None, np.random.SeedSequence(0)) is None
