import numpy as np
import pytest
from scipy.stats import chi2

from pmt_ray.mixing.unseen import tail_variances, unlucky_variance
from pmt_ray.mixing.visit_pool import VisitPool

WHOLE = np.ones(1)


def one_task(rewards, tau=1):
    return VisitPool.of(np.asarray(rewards, float), tau, [len(rewards) // tau])


def test_even_visits_get_the_chi_square_limit():
    rewards = np.linspace(1, 2, 16)
    limit = 15 * rewards.var(ddof=1) / chi2.ppf(0.05, 15)
    assert rewards.var(ddof=1) + unlucky_variance(one_task(rewards), WHOLE) == pytest.approx(limit)


@pytest.mark.parametrize(("visits", "tau"), [(16, 1), (128, 1), (1000, 1), (16, 50)])
@pytest.mark.parametrize("sign", [1, -1])
def test_it_leaves_room_for_the_variance_of_a_lognormal(visits, tau, sign):
    rng, truth = np.random.default_rng(0), np.exp(2.25) * np.expm1(2.25)
    pools = [one_task(sign * rng.lognormal(0, 1.5, visits * tau), tau) for _ in range(200)]
    seen = np.array([pool.moments.variances[0] for pool in pools])
    most = seen + [max(tail_variances(pool)[0], unlucky_variance(pool, WHOLE)) for pool in pools]
    assert np.mean(seen < truth) > 0.65
    assert np.mean((most < truth) & (most < 10 * seen)) <= 0.07


def test_steps_show_a_tail_that_totals_hide():
    totals, rng = np.linspace(200, 400, 16), np.random.default_rng(0)
    tails = []
    for steps in (rng.uniform(size=(16, 100)), rng.lognormal(0, 1.5, (16, 100))):
        pool = one_task((steps * (totals / steps.sum(axis=1))[:, None]).ravel(), tau=100)
        tails.append(tail_variances(pool)[0] / pool.moments.variances[0])
    assert tails[0] < 0.01 < 0.5 < tails[1]


def test_a_ceiling_that_many_visits_reach_is_no_tail():
    once, often = (one_task([1] * paying + [0] * 19 * paying) for paying in (1, 20))
    assert tail_variances(once) > 10 * once.moments.variances
    assert tail_variances(often) < 0.01 * often.moments.variances


@pytest.mark.parametrize("sign", [1, -1])
def test_a_fall_costs_at_most_the_whole_visit(sign):
    steady = np.linspace(99, 101, 15)
    fall, leap = (tail_variances(one_task(sign * np.append(steady, odd)))[0] for odd in (80, 120))
    assert 0 < fall < np.append(steady, 0).var() < leap


@pytest.mark.parametrize("visit", [[0.1, 0.1, 0.1], [0, 0, 7]])
def test_visits_that_are_all_alike_leave_nothing_unseen(visit):
    pool = one_task(visit * 16, tau=3)
    assert (*tail_variances(pool), unlucky_variance(pool, WHOLE)) == pytest.approx((0, 0), abs=1e-20)
