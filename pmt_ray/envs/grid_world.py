"""The one definition of the paper's grid worlds (appendix C.2). Their exact model and every simulation use it.

A *site* is a place in a room, `row * size + column`. A *stage* is a place in the order of rooms, and in a passive world
it also holds the clock. A *state* is `stage * size² + site`. The functions are compiled, so that compiled learners can
call them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.hashing import generator

ACTIONS = 4  # up, down, left, right
MOVES = 5  # and staying put
SLIP = 0.05  # the chance that the action is replaced by any of the moves
MOVE_CHANCES = (1 - SLIP) * np.eye(ACTIONS, MOVES) + SLIP / MOVES  # a row for each action, and a column for each move


class GridWorld(NamedTuple):
    size: int
    goals: NDArray[np.int64]  # a site for each room
    order: NDArray[np.int64]  # the rooms in turn
    tau: int  # the steps that a turn lasts, or 0 if the clock plays no part
    restarts: bool  # whether the goal leads to a new site, and not to a new room
    shuffles: bool  # whether that new room is drawn at random


def draw_world(spec: GridSpec, seed: int, repeat: int = 0) -> GridWorld:
    """The world of one seed and repeat.

    A seed's goals keep their relative places as `size` grows, and more rooms only add goals.
    """
    size, restarts = spec.size, spec.family != "bottleneck"
    down, across = generator(seed, "goals", repeat).random((spec.rooms, 2)).T
    rows, columns = (down * size).astype(np.int64), (across * (size - restarts)).astype(np.int64)
    if restarts:
        columns += columns >= rows  # off the diagonal
    lengths = range(1, spec.rooms + 1) if spec.switching == "curricular" else [spec.rooms]
    order = np.concatenate([np.arange(length) for length in lengths])
    return GridWorld(size, rows * size + columns, order, spec.tau or 0, restarts, spec.switching == "random")


@compiled(inline="always")
def num_states(world: GridWorld) -> int:
    return len(world.order) * max(world.tau, 1) * world.size**2


@compiled(inline="always")
def room_of(world: GridWorld, state: int) -> int:
    return world.order[state // (world.size**2 * max(world.tau, 1))]


@compiled(inline="always")
def observe(world: GridWorld, state: int) -> int:
    """What the agent sees of a state, which is `room * size² + site`."""
    return room_of(world, state) * world.size**2 + state % world.size**2


@compiled(inline="always")
def moved(size: int, site: int, move: int) -> int:
    """The site after a move. A move into a wall steps the opposite way."""
    if move == ACTIONS:
        return site
    stride, sign = size if move < 2 else 1, 1 if move % 2 else -1
    return site + sign * stride if 0 <= site // stride % size + sign < size else site - sign * stride


@compiled(inline="always")
def num_draws(world: GridWorld) -> int:
    """How many equally likely things can follow the goal."""
    return (world.size - 1) ** 2 if world.restarts else len(world.goals) if world.shuffles else 1


@compiled(inline="always")
def restart_site(size: int, goal: int, draw: int) -> int:
    """Site number `draw` among those that share neither row nor column with the goal."""
    row, column = divmod(draw, size - 1)
    return (row + (row >= goal // size)) * size + column + (column >= goal % size)


@compiled(inline="always")
def outcome(world: GridWorld, state: int, move: int, draw: int) -> tuple[int, bool]:
    """The next state, and whether the move reached the goal and so pays 1. Only then does `draw` matter."""
    sites, stages = world.size**2, len(world.order) * max(world.tau, 1)
    stage, goal = state // sites, world.goals[room_of(world, state)]
    site = moved(world.size, state % sites, move)
    arrived = site == goal
    if arrived and world.restarts:
        site = restart_site(world.size, goal, draw)
    elif arrived:
        stage = draw if world.shuffles else stage + 1
    if world.tau:
        stage += 1
    return stage % stages * sites + site, arrived


@compiled(inline="always")
def step(world: GridWorld, state: int, action: int, slip: float, luck: float) -> tuple[int, bool]:
    """The next state and whether it pays. `slip` and `luck` are uniform draws from [0, 1) that pick the outcome."""
    move = min(int(slip / SLIP * MOVES), MOVES - 1) if slip < SLIP else action
    return outcome(world, state, move, int(luck * num_draws(world)))


@compiled
def first_states(world: GridWorld) -> NDArray[np.int64]:
    """The equally likely states in which a run begins."""
    if not world.restarts:
        return np.arange(world.size**2)
    return np.array([restart_site(world.size, world.goals[0], draw) for draw in range(num_draws(world))])
