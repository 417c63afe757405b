"""The two quantiles that an interval from a trace needs."""

from scipy.special import chdtri, stdtrit


def student_quantile(degrees_of_freedom: float) -> float:
    """Student's 97.5% quantile, for 1 or more degrees of freedom, whole or not."""
    return float(stdtrit(degrees_of_freedom, 0.975))


def low_chi_square_quantile(degrees_of_freedom: float) -> float:
    """The chi-square's 1% quantile, for 1 or more degrees of freedom, whole or not."""
    return float(chdtri(degrees_of_freedom, 0.99))
