"""The interval and the growth of a pool. benchmarks/coverage.py is the full-size version."""

import numpy as np
import pytest

from pmt_ray.mixing.growth import Goal, task_weights
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.resampling import Margins
from pmt_ray.mixing.stitching import Stitcher
from pmt_ray.mixing.visit_pool import VisitPool
from tests.synthetic import Tasks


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
    times, factors, _, reasons = zip(*(tasks.resampled(seed, precision=0.15) for seed in range(12)), strict=True)
    assert set(reasons) == {"precision"}
    assert max(factors) <= 1.15
    assert np.sum(abs(np.log(np.array(times) / truth)) <= np.log(factors)) >= 10
    assert np.mean(times) == pytest.approx(truth, rel=0.04)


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
    weights = task_weights(Stitcher(VisitPool.of(rewards, 10, [2000] * 3), Problem("cycle", 3, epsilon=0.1)))
    # A variance is estimated with an error in proportion to itself. A tenth is shared evenly.
    assert weights == pytest.approx(0.9 * np.array([0.1, 0, 0.9]) + 0.1 / 3, abs=0.02)
    grown = Goal(0.05, most_visits=10**6, block_visits=16).grown([32] * 3, Margins(0.1, 0.01), weights)
    assert grown[1] == 32 <= grown[0] < grown[2]
    assert not np.any(np.array(grown) % 16)


def test_a_budget_is_spent_exactly_and_never_passed():
    _, factor, counts, reason = Tasks((1, 1, 1), noise=2).resampled(0, precision=0.05, budget=101 * 200 + 7)
    assert (reason, sum(counts)) == ("budget", 101)
    assert factor > 1.05


def test_a_pool_does_not_grow_when_stitching_noise_is_what_is_left():
    assert Goal(0.01, 10**6, 16).reason_to_stop([16], Margins(pool=0.001, stitching=0.02)) == "stitching"
