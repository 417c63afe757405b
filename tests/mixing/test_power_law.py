import numpy as np
import pytest
from scipy.stats import linregress

from pmt_ray.mixing.power_law import fit_over_seeds, fit_with_margins

X = np.array([300.0, 1000, 3000, 10_000])


def test_the_fit_is_least_squares_on_the_logarithms():
    times = np.array([5.0, 31, 70, 400])
    fit, reference = fit_over_seeds(X, times[None]), linregress(np.log(X), np.log(times))
    assert (fit.k, np.log(fit.at(1.0))) == pytest.approx((reference.slope, reference.intercept))
    assert np.isnan(fit.half_width)


def test_margins_give_an_interval_that_covers_95_percent():
    rng, deviations = np.random.default_rng(0), np.array([0.2, 0.05, 0.1, 0.02])
    fits = [fit_with_margins(X, X**1.5 * rng.lognormal(0, deviations), *[1.96 * deviations] * 2) for _ in range(2000)]
    assert np.mean([abs(fit.k - 1.5) <= fit.half_width for fit in fits]) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(("point", "open_ends"), [(0, [True, False]), (1, [False, False]), (2, [False, True])])
def test_an_open_point_opens_the_end_of_k_that_it_pulls_on(point, open_ends):
    x, below = np.array([30.0, 300, 3000]), np.full(3, 0.1)
    fit = fit_with_margins(x, x, below, np.where(np.arange(3) == point, np.inf, below))
    # The slope is the gap between the outer points, over log 100.
    expected = np.where(open_ends, np.inf, 0.1 * 2**0.5 / np.log(100))
    assert [fit.below, fit.above] == pytest.approx(expected)


def test_seeds_give_an_interval_that_covers_95_percent_when_each_has_its_own_slope():
    rng = np.random.default_rng(0)
    fits = [fit_over_seeds(X, (X / 1700) ** rng.normal(1, 0.1, (3, 1))) for _ in range(2000)]
    assert np.mean([abs(fit.k - 1) <= fit.half_width for fit in fits]) == pytest.approx(0.95, abs=0.015)


def test_a_seed_with_an_empty_cell_is_left_out_of_the_interval():
    fit = fit_over_seeds(X, np.array([X, X, [np.nan, *X[1:]]]))
    assert (fit.k, fit.half_width) == pytest.approx((1, 0))
