"""The law that t_ret follows at tight errors: its mean tends to 1.8319 σ²/ε².

σ² is the long-run variance of the rewards: h times the variance of an average over h steps, as h grows. The last miss
then tends to (σ/ε)² times the square of the maximum of |Brownian motion| on [0, 1] (Hjort and Fenstad), whose mean is
twice Catalan's constant.
"""

import math

_TWICE_CATALAN = 2 * 0.915965594177219


def t_ret_law(variance: float, epsilon: float) -> float:
    if variance == 0:
        return 0.0
    return math.inf if epsilon == 0 else _TWICE_CATALAN * variance / epsilon / epsilon
