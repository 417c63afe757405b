"""The two quantiles that an interval from a trace needs, within 1e-10 of SciPy's, which is slow to import.

With ν degrees of freedom, log(t) is smooth in 1/ν, and log(χ²/ν) in 1/√ν. Each series interpolates SciPy's values on
[0, 1], as `numpy.polynomial.Chebyshev.interpolate` does.
"""

import math

_STUDENT = """
    1.5338741831656 0.9401080094823 0.0741487520324 -0.0057194750814 -0.0005049495307 0.0001982094781
    -0.0000104445754 -0.0000046933 0.0000007679067 0.0000001235016 -0.0000000473209 -0.0000000035893 0.0000000051591
    -0.0000000014413 0.0000000001537 0.0000000000437 -0.0000000000346 0.0000000000142
"""
_CHI_SQUARE = """
    -3.4994471067482 -4.2878970687692 -0.888999294806 -0.0945387949984 0.0097357170375 0.0033330739153
    -0.0006972288011 -0.0002762090729 0.0000601552265 0.0000293578629 -0.0000053005859 -0.0000033580958
    0.0000004339709 0.0000003858592 -0.0000000283048 -0.0000000432262 0.0000000004547 0.0000000046522
    0.0000000003211 -0.0000000004783 -0.0000000000845 0.0000000000515
"""


def student_quantile(degrees_of_freedom: float) -> float:
    """Student's 97.5% quantile. The degrees of freedom need not be whole."""
    if degrees_of_freedom < 1:  # beyond the series
        from scipy.special import stdtrit

        return float(stdtrit(degrees_of_freedom, 0.975))
    return math.exp(_series(_STUDENT, 1 / degrees_of_freedom))


def low_chi_square_quantile(degrees_of_freedom: float) -> float:
    """The chi-square's 1% quantile. The degrees of freedom need not be whole."""
    if degrees_of_freedom < 1:
        from scipy.special import chdtri

        return float(chdtri(degrees_of_freedom, 0.99))
    return float(degrees_of_freedom) * math.exp(_series(_CHI_SQUARE, 1 / math.sqrt(degrees_of_freedom)))


def _series(coefficients: str, x: float) -> float:
    angle = math.acos(2 * x - 1)
    return sum(float(coefficient) * math.cos(order * angle) for order, coefficient in enumerate(coefficients.split()))
