"""The interval of a mean over seeds."""

from typing import Any

from scipy.special import stdtrit


def margin(values: Any) -> Any:
    """Half the width of Student's 95% interval for the mean of a series, or of each group. NaN for one value."""
    return stdtrit(values.count() - 1, 0.975) * values.sem()
