"""The interval and the growth of a pool. benchmarks/coverage_t_ret.py is the full-size version."""

from dataclasses import replace

import numpy as np
import pytest

from pmt_ray.mixing.growth import Goal, task_weights
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import Margins, draws_for, long_run
from pmt_ray.mixing.stitchers import stitcher_of
from pmt_ray.mixing.visit_pool import VisitPool
from tests.synthetic import Rare, Tasks, lognormal, normal


@pytest.mark.parametrize(
    "tasks",
    [
        Tasks((1, 1, 1), noise=2, tau=100, rel_error=0.2),
        Tasks((0.1, 1, 10), noise=6, tau=20, rel_error=0.6),
        Tasks((0.1, 1, 10), noise=6, tau=20, switching="cycle"),
    ],
    ids=["equal", "spread", "cycle"],
)
@pytest.mark.slow
def test_the_interval_covers_the_truth_and_is_as_tight_as_asked(tasks):
    truth, _ = tasks.truth(traces=4, horizon=3 * 10**6 // tasks.tau, rng=np.random.default_rng(99))
    rows = [tasks.resampled(seed, precision=0.15) for seed in range(12)]
    assert {row.stopped_by for row in rows} == {"precision"}
    assert all(row.t_ret / 1.15 <= row.t_ret_low and row.t_ret_high <= 1.15 * row.t_ret for row in rows)
    assert sum(row.t_ret_low <= truth <= row.t_ret_high for row in rows) >= 10
    assert np.mean([row.t_ret for row in rows]) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize(
    "tasks",
    [
        Tasks((1, 1, 1), 0, tau=2, rel_error=0.9, factors=lognormal, per_visit=True),
        Tasks((1, 1, 1), 0, tau=20, rel_error=0.5, factors=lognormal),
    ],
    ids=["each visit", "each step"],
)
@pytest.mark.slow
def test_the_interval_covers_lognormal_rewards_though_most_pools_read_low(tasks):
    truth, _ = tasks.truth(traces=6, horizon=10**6 // tasks.tau, rng=np.random.default_rng(99))
    rows = [tasks.resampled(seed) for seed in range(25)]
    assert sum(row.t_ret < truth for row in rows) > 15
    assert sum(row.t_ret_low <= truth <= row.t_ret_high for row in rows) >= 24


@pytest.mark.slow
def test_normal_rewards_get_about_the_chi_square_interval():
    # At a tight epsilon, t_ret follows the variance of the 16 visits, which is known within 0.55 to 2.40 times.
    tasks = Tasks((1,), 0, tau=2, rel_error=0.06, factors=normal, per_visit=True, absolute=True)
    widths = [np.log(row.t_ret_high / row.t_ret_low) for row in map(tasks.resampled, range(40))]
    assert np.median(widths) == pytest.approx(np.log(2.40 / 0.55), rel=0.25)


@pytest.mark.slow
def test_a_pool_that_holds_no_reward_has_no_upper_end_and_grows_until_it_holds_enough():
    tasks = Tasks((1,), 0, tau=2, rel_error=0.9, factors=Rare(0.02), per_visit=True, absolute=True)
    seed = next(seed for seed in range(9) if not tasks.pool(16, np.random.default_rng(seed)).sums.any())
    row = tasks.resampled(seed)
    assert (row.t_ret, row.t_ret_low, row.t_ret_high) == (1, 1, np.inf)
    for each in (tasks, replace(tasks, absolute=False)):
        grown = each.resampled(seed, precision=0.6)
        assert (grown.stopped_by, grown.reward_rate) == ("precision", pytest.approx(1, abs=0.5))


def test_a_task_that_has_not_paid_keeps_a_pool_of_rare_rewards_growing():
    paid, problem = np.tile([20.0] + [0] * 19, 100), Problem("random", 3, rel_error=0.9)
    stitcher = stitcher_of(VisitPool.of(np.concatenate([paid, paid, np.zeros(16)]), 1, [2000, 2000, 16]), problem)
    margins = long_run(stitcher, draws_for(stitcher, None, np.random.SeedSequence(0)), np.random.default_rng(0)).margins
    # If it pays as the others do, σ² and ρ are both 3/2 of the pool's, so t_ret is 2/3 of it.
    assert margins.below > np.log(3 / 2)
    assert Goal(0.3, 10**6, 16).grown([2000, 2000, 16], margins, task_weights(stitcher))[2] > 100


def test_a_pool_grows_eightfold_while_its_end_is_open_whatever_the_stitching_noise():
    goal, margins = Goal(0.01, 10**6, 16), Margins(pool=0.001, stitching=0.02, tail=np.inf)
    assert goal.reason_to_stop([16, 16], margins) is None
    assert goal.grown([16, 16], margins, [0.5, 0.5]) == (128, 128)


def test_luck_that_replicates_share_is_no_part_of_the_pools_error():
    rng = np.random.default_rng(0)
    by_replicate = 100 * np.exp(rng.normal(0, 0.02, (2000, 1))) * rng.normal(1, 0.2, 50)
    margins = Margins.of(rng.normal(100, 30, 10_000), by_replicate, fewest_visits=10**6)
    assert (margins.pool, margins.stitching) == pytest.approx((1.96 * 0.02, 1.96 * 0.003), rel=0.1)


def test_a_bootstrapped_pool_varies_as_a_fresh_one_does():
    rng = np.random.default_rng(0)
    pool = Tasks((1, 5), noise=3, tau=4).pool(4, rng)
    rates = [pool.bootstrapped(rng).moments.rates for _ in range(5000)]
    np.testing.assert_allclose(np.var(rates, axis=0), pool.moments.rate_variances, rtol=0.07)


def test_a_pool_grows_most_where_the_variance_is():
    rewards = np.random.default_rng(0).normal(10, np.repeat([1, 0, 3], 20_000))
    weights = task_weights(stitcher_of(VisitPool.of(rewards, 10, [2000] * 3), Problem("cycle", 3, epsilon=0.1)))
    # A variance is estimated with an error in proportion to itself. A tenth is shared evenly.
    assert weights == pytest.approx(0.9 * np.array([0.1, 0, 0.9]) + 0.1 / 3, abs=0.02)
    grown = Goal(0.05, most_visits=10**6, block_visits=16).grown([32] * 3, Margins(0.1, 0.01), weights)
    assert grown[1] == 32 <= grown[0] < grown[2]
    assert not np.any(np.array(grown) % 16)


def test_a_budget_is_spent_exactly_and_never_passed():
    row = Tasks((1, 1, 1), noise=2).resampled(0, precision=0.05, budget=101 * 200 + 7)
    assert (row.stopped_by, sum(row.visits)) == ("budget", 101)
    assert row.t_ret_high > 1.05 * row.t_ret


def test_a_pool_does_not_grow_when_stitching_noise_is_what_is_left():
    assert Goal(0.01, 10**6, 16).reason_to_stop([16], Margins(pool=0.001, stitching=0.02)) == "stitching"
