"""The paper's policy: six one-hot vectors, two layers of 100 ReLU units, and a softmax over six moves.

All parameters lie in one matrix, with a row for each input of the hidden layers and for each output of the last.
A one-hot input then picks a row, and a unit that is off costs nothing.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pmt_ray.agents.reinforce.moves import ACTIONS, Places, size_of
from pmt_ray.agents.reinforce.rows import Matrix, add_scaled, dot, load, new_matrix, store, where_positive, zero
from pmt_ray.compiled import compiled

HIDDEN = 100
# Where each parameter's rows begin.
_SECOND, _LAST = 0, HIDDEN
_FIRST_BIAS, _SECOND_BIAS, _LAST_BIAS, _FIRST = range(HIDDEN + ACTIONS, HIDDEN + ACTIONS + 4)
# No action is less likely than e⁻³⁰ times the likeliest, since subnormal numbers are a hundred times slower.
_LOWEST_LOGIT = np.float32(-30)


def layer_views(weights: Matrix) -> list[Matrix]:
    """Views of each layer's weight and bias, in the order and shapes of `torch.nn.Linear`."""
    return [
        weights[_FIRST:, :HIDDEN].T,
        weights[_FIRST_BIAS, :HIDDEN],
        weights[_SECOND:_LAST, :HIDDEN].T,
        weights[_SECOND_BIAS, :HIDDEN],
        weights[_LAST:_FIRST_BIAS, :HIDDEN],
        weights[_LAST_BIAS, :ACTIONS],
    ]


def uniform_policy(size: int) -> Matrix:
    """Weights that are all zero, under which every move is as likely as any other."""
    return new_matrix(_FIRST + 6 * size)


def from_layers(layers: Sequence[NDArray]) -> Matrix:
    """The matrix of weights that has these `layer_views`."""
    weights = new_matrix(_FIRST + layers[0].shape[1])
    for view, values in zip(layer_views(weights), layers, strict=True):
        view[:] = values
    return weights


def initial_weights(size: int, rng: np.random.Generator) -> Matrix:
    """Weights that are uniform within ±1/√inputs, as torch starts a linear layer."""
    weights = uniform_policy(size)
    for view, inputs in zip(layer_views(weights), (6 * size, 6 * size, *[HIDDEN] * 4), strict=True):
        view[:] = rng.uniform(-1, 1, view.shape) / math.sqrt(inputs)
    return weights


@compiled(inline="always")
def _list_active(units: Matrix, row: int, active: NDArray) -> int:
    """The number of units in a row that are on. Their places are written to `active`."""
    count = 0
    for unit in range(HIDDEN):
        active[count] = unit
        count += units[row, unit] > 0
    return count


@compiled(error_model="numpy")
def forward(
    weights: Matrix, places: Places, site: int, goal: int, units: Matrix, slot: int, active: NDArray, chances: Matrix
) -> None:
    """Write the policy to chances[site], and the hidden layers to units[2·slot] and the row after it."""
    size = size_of(places)
    total = load(weights, _FIRST_BIAS)
    for axis in range(3):
        total = add_scaled(total, 1, load(weights, _FIRST + axis * size + places[site, axis]))
        total = add_scaled(total, 1, load(weights, _FIRST + (3 + axis) * size + places[goal, axis]))
    store(units, 2 * slot, where_positive(total, total))

    total = load(weights, _SECOND_BIAS)
    for index in range(_list_active(units, 2 * slot, active)):
        unit = active[index]
        total = add_scaled(total, units[2 * slot, unit], load(weights, _SECOND + unit))
    second = where_positive(total, total)
    store(units, 2 * slot + 1, second)

    highest, scale = np.float32(-np.inf), np.float32(0)
    for action in range(ACTIONS):
        chances[site, action] = weights[_LAST_BIAS, action] + dot(second, load(weights, _LAST + action))
        highest = max(highest, chances[site, action])
    for action in range(ACTIONS):
        chances[site, action] = np.exp(max(chances[site, action] - highest, _LOWEST_LOGIT))
        scale += chances[site, action]
    for action in range(ACTIONS):
        chances[site, action] /= scale


@compiled(error_model="numpy")
def backward(
    weights: Matrix,
    places: Places,
    site: int,
    goal: int,
    units: Matrix,
    slot: int,
    active: NDArray,
    logit_slopes: Matrix,
    gradient: Matrix,
) -> None:
    """Add to `gradient`, given the loss's slopes in logit_slopes[slot]. This uses up the slot's first layer."""
    second, slope = load(units, 2 * slot + 1), zero()
    for action in range(ACTIONS):
        amount = logit_slopes[slot, action]
        gradient[_LAST_BIAS, action] += amount
        store(gradient, _LAST + action, add_scaled(load(gradient, _LAST + action), amount, second))
        slope = add_scaled(slope, amount, load(weights, _LAST + action))

    slope = where_positive(second, slope)
    store(gradient, _SECOND_BIAS, add_scaled(load(gradient, _SECOND_BIAS), 1, slope))
    for index in range(_list_active(units, 2 * slot, active)):
        unit = active[index]
        store(gradient, _SECOND + unit, add_scaled(load(gradient, _SECOND + unit), units[2 * slot, unit], slope))
        units[2 * slot, unit] = dot(load(weights, _SECOND + unit), slope)

    size, slope = size_of(places), load(units, 2 * slot)
    store(gradient, _FIRST_BIAS, add_scaled(load(gradient, _FIRST_BIAS), 1, slope))
    for axis in range(3):
        for row in (_FIRST + axis * size + places[site, axis], _FIRST + (3 + axis) * size + places[goal, axis]):
            store(gradient, row, add_scaled(load(gradient, row), 1, slope))


@compiled(inline="always")
def choose(chances: Matrix, site: int, draw: float) -> int:
    """The action on which a uniform draw falls."""
    action, passed = 0, 0.0
    for earlier in range(ACTIONS - 1):
        passed += chances[site, earlier]
        action += draw >= passed
    return action
