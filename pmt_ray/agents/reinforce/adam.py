"""Adam (Kingma and Ba, 2015) with torch's default constants."""

import math

import numba
import numpy as np

from pmt_ray.agents.reinforce.rows import Matrix

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Far below ε, and so without effect. The moments of a dead unit would otherwise decay into slow subnormal numbers.
_NEGLIGIBLE = np.float32(1e-16)
_ZERO = np.float32(0)


@numba.njit(cache=True, error_model="numpy", fastmath={"contract"})
def adam_step(weights: Matrix, gradient: Matrix, means: Matrix, squares: Matrix, lr: float, updates: int) -> None:
    """Make update number `updates`, counted from 1, and clear the gradient."""
    root = math.sqrt(1 - _BETA2**updates)
    step, epsilon = np.float32(lr * root / (1 - _BETA1**updates)), np.float32(_EPSILON * root)
    weights, gradient, means, squares = weights.ravel(), gradient.ravel(), means.ravel(), squares.ravel()
    for index in range(len(weights)):
        slope = gradient[index] if abs(gradient[index]) > _NEGLIGIBLE else _ZERO
        mean = means[index] + np.float32(1 - _BETA1) * (slope - means[index])
        square = np.float32(_BETA2) * squares[index] + np.float32(1 - _BETA2) * slope * slope
        weights[index] -= step * mean / (np.sqrt(square) + epsilon)
        means[index] = mean if abs(mean) > _NEGLIGIBLE else _ZERO
        squares[index] = max(square, _NEGLIGIBLE * _NEGLIGIBLE)
        gradient[index] = 0
