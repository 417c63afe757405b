"""A grid world as a finite MDP, made by listing every outcome of the rules in `grid_world`."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pmt_ray.chains.checks import check_size
from pmt_ray.chains.mdp import FiniteMDP
from pmt_ray.compiled import compiled
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import (
    ACTIONS,
    MOVE_CHANCES,
    MOVES,
    GridWorld,
    first_states,
    num_draws,
    num_states,
    outcome,
)


def check_model_size(spec: GridSpec) -> None:
    """Refuse a world whose model would be too large, without building it.

    The entries are counted on the ground that up to five sites of each stage can reach its goal.
    """
    draws = spec.rooms if spec.switching == "random" else 1 if spec.family == "bottleneck" else (spec.size - 1) ** 2
    check_size(spec.num_states, ACTIONS * MOVES * (spec.num_states + spec.num_states // spec.size**2 * draws))


def exact_model(world: GridWorld) -> FiniteMDP:
    size = num_states(world)
    starts, ends, chances, pays = _outcomes(world)
    by_move = sparse.csr_array((chances, ends, starts), shape=(size * MOVES, size))
    transitions = sparse.kron(sparse.eye_array(size), MOVE_CHANCES, format="csr") @ by_move
    start = np.bincount(first_states(world), minlength=size)
    return FiniteMDP(transitions, pays.reshape(size, MOVES) @ MOVE_CHANCES.T, start / start.sum())


def rooms_and_sites(world: GridWorld) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The room of each state, and the site of each state."""
    sites = world.size**2
    return np.repeat(world.order, max(world.tau, 1) * sites), np.arange(num_states(world)) % sites


@compiled
def _outcomes(world: GridWorld) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The rows of a sparse matrix, one for each state and move, and what each row pays."""
    rows = num_states(world) * MOVES
    pays, starts = np.zeros(rows), np.zeros(rows + 1, np.int64)
    for row in range(rows):
        pays[row] = outcome(world, row // MOVES, row % MOVES, 0)[1]
        starts[row + 1] = starts[row] + (num_draws(world) if pays[row] else 1)
    ends, chances = np.empty(starts[-1], np.int64), np.empty(starts[-1])
    for row in range(rows):
        draws = starts[row + 1] - starts[row]
        for draw in range(draws):
            ends[starts[row] + draw] = outcome(world, row // MOVES, row % MOVES, draw)[0]
            chances[starts[row] + draw] = 1 / draws
    return starts, ends, chances, pays
