import math

import numpy as np
import pytest
from scipy import stats

from pmt_ray.mixing.quantiles import low_chi_square_quantile, student_quantile

FREEDOMS = np.concatenate([[0.5, 1 - 1e-15], np.arange(1, 100), np.geomspace(1, 1e12, 2000)])


def test_both_equal_scipys():
    np.testing.assert_allclose(list(map(student_quantile, FREEDOMS)), stats.t.ppf(0.975, FREEDOMS), rtol=1e-10)
    np.testing.assert_allclose(list(map(low_chi_square_quantile, FREEDOMS)), stats.chi2.ppf(0.01, FREEDOMS), rtol=1e-10)


def test_closed_forms():
    assert student_quantile(1) == pytest.approx(math.tan(0.475 * math.pi), rel=1e-10)
    assert student_quantile(math.inf) == pytest.approx(1.959963984540054, rel=1e-10)
    assert low_chi_square_quantile(2) == pytest.approx(-2 * math.log(0.99), rel=1e-10)
