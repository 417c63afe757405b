import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage_pools import DESIGNS, DRAWS, REWARDS, Design, summary
from pmt_ray.mixing.mean_interval import MeanError
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rate_interval import Sample, Sampling, margins


def sample(*rates, switching="random", is_pool=True, resumes=False):
    sampling = Sampling(Problem(switching, len(rates)), 10, is_pool, resumes)
    return Sample.of([np.asarray(own, float) for own in rates], sampling, has_paid=any(map(np.any, rates)))


def symmetric(size, seed):
    half = np.random.default_rng(seed).normal(size=size // 2)
    return np.append(half, -half)


def half_width(test):
    return np.ptp(test.confidence_interval()) / 2


def test_without_skew_it_is_students_welchs_or_the_paired_interval():
    first, second, longer = symmetric(12, 0), 3 * symmetric(12, 1), 2 * symmetric(30, 2)
    assert margins([sample(first).error]) == pytest.approx([half_width(stats.ttest_1samp(first, 0))] * 2)
    welch = half_width(stats.ttest_ind(first, longer, equal_var=False)) / 2
    assert margins([sample(first, longer).error]) == pytest.approx([welch] * 2)
    assert margins([sample(first).error, sample(longer).error]) == pytest.approx([welch] * 2)
    paired = half_width(stats.ttest_rel(first, second))
    assert margins([(sample(first) - sample(second)).error]) == pytest.approx([paired] * 2)


def test_a_pool_and_its_own_beginning_differ_by_the_visits_that_one_lacks():
    rates = np.random.default_rng(0).normal(size=4000)
    variance = (sample(rates[:1000]) - sample(rates)).error.variances.sum()
    assert variance == pytest.approx(1 / 1000 - 1 / 4000, rel=0.1)


def test_rounding_opens_no_end():
    rates = np.random.default_rng(0).lognormal(0, 2, 16)
    assert margins([sample([0.1] * 15 + [0.3 - 0.2]).error]) == (0, 0)
    assert margins([(sample(rates + 0.1) - sample(rates)).error]) == (0, 0)


def test_an_unfinished_round_is_covered():
    error = sample([1, 1, 1], [6, 6], switching="cycle", is_pool=False).error
    assert (error.rate, margins([error])) == (3, (0, 0.5))


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("few", [[], [1]])
def test_a_task_with_under_two_visits_leaves_no_interval(few, resumes):
    assert np.isnan(margins([sample([1, 2, 3], few, is_pool=False, resumes=resumes).error])).all()


def test_one_paid_seed_is_enough_to_close_the_end():
    unpaid = sample([0] * 16).error
    assert margins([unpaid]) == (0, math.inf)
    assert np.isfinite(margins([unpaid, sample(2 + symmetric(16, 0)).error])).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ρ, pool of 16", "ρ, direct, `resume`", "Difference, pools of 16 and 32"])
def test_it_covers(name):
    for rewards in REWARDS:
        for draws in DRAWS:
            misses, is_open, width = summary(DESIGNS[name].outcomes(rewards, draws, 500, np.random.default_rng(1)))
            assert misses <= 0.07
            assert rewards != "normal" or (is_open <= 0.01 and width <= 1.25)


def test_it_covers_where_the_schedule_seldom_switches():
    design = Design(horizon=200, tasks=2, switching=((0.97, 0.03), (0.06, 0.94)))
    outcomes = design.outcomes("normal", "step", 300, np.random.default_rng(0))
    assert summary(outcomes[:, ~np.isnan(outcomes[1])])[0] <= 0.07


def test_two_long_tails_do_not_cancel_in_a_difference():
    # Each has one jackpot, so the difference is symmetric. Each makes half of its variance.
    first, second = [9] + [0] * 99, [0] * 99 + [9]
    _, widened = MeanError(stats.sem(np.subtract(first, second)), 99, stats.skew(first) / 10 / 2**1.5).margins()
    assert widened > 2 * half_width(stats.ttest_rel(first, second))
    assert margins([(sample(first) - sample(second)).error]) == pytest.approx([widened] * 2, rel=0.05)
