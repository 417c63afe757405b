"""The law that t_ret follows at tight errors: its mean tends to 1.8319 σ²/ε².

σ² is the long-run variance of the rewards: h times the variance of an average over h steps, as h grows. The last miss
then tends to (σ/ε)² times the square of the maximum of |Brownian motion| on [0, 1] (Hjort and Fenstad), whose mean is
twice Catalan's constant.
"""

import math

_TWICE_CATALAN = 2 * 0.915965594177219
_NORMAL_QUANTILE = 1.959963984540054


def t_ret_law(variance: float, epsilon: float) -> float:
    """The mean t_ret at tight errors, 1.8319 σ²/ε², where σ² is `variance` (Hjort and Fenstad)."""
    if variance == 0:
        return 0.0
    return math.inf if epsilon == 0 else _TWICE_CATALAN * variance / epsilon / epsilon


def steps_needed(variance: float, epsilon: float) -> float:
    """The steps after which a 95% interval for the reward rate is within ±ε: 3.84 σ²/ε², or 2.1 times the law."""
    return t_ret_law(variance, epsilon) * _NORMAL_QUANTILE**2 / _TWICE_CATALAN
