"""The grid worlds as Gymnasium environments: `pmt/Spatial-v0`, `pmt/Bottleneck-v0` and `pmt/Passive-v0`."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import ACTIONS, draw_world, first_states, observe, step
from pmt_ray.errors import InputError
from pmt_ray.values import explain, whole

_WALL, _FLOOR, _LIT_FLOOR, _GOAL, _AGENT = range(5)
_COLOURS = np.array([(60, 68, 80), (205, 210, 216), (255, 255, 255), (0, 158, 115), (213, 94, 0)], np.uint8)
_LETTERS = np.array(list("#..GA"))
_PICTURE_PIXELS = 480


class GridEnv(gym.Env):
    """An observation is `room * size² + row * size + column`. The actions are up, down, left and right. It never ends.

    The goals follow from `goal_seed`, and a reset keeps them. `info["state"]` is the state in the exact model.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}

    def __init__(self, goal_seed: int = 0, render_mode: str | None = None, **keys: Any):
        try:
            self.grid = GridSpec.model_validate(keys)
            self.world = draw_world(self.grid, whole(0, 2**63 - 1)(goal_seed))
        except ValueError as error:
            raise InputError(explain(error)) from None
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode: {render_mode!r} is not known. Choose from: ansi, rgb_array.")
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Discrete(self.grid.num_observations)
        self.action_space = gym.spaces.Discrete(ACTIONS)
        self._state = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(first_states(self.world)))
        return observe(self.world, self._state), {"state": self._state}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action not in range(ACTIONS):
            raise InputError(f"The action {action!r} is not allowed. Give 0, 1, 2 or 3.")
        self._state, arrived = step(self.world, self._state, int(action), *self.np_random.random(2))
        return observe(self.world, self._state), float(arrived), False, False, {"state": self._state}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        size, rooms = self.grid.size, np.arange(self.grid.rooms)
        room, site = divmod(observe(self.world, self._state), size**2)
        tiles = np.full((len(rooms), size**2), _FLOOR)
        tiles[room] = _LIT_FLOOR
        tiles[rooms, self.world.goals] = _GOAL
        tiles[room, site] = _AGENT
        plan = floor_plan(tiles.reshape(-1, size, size), _WALL)
        if self.render_mode == "ansi":
            return "".join("".join(row) + "\n" for row in _LETTERS[plan])
        zoom = max(1, _PICTURE_PIXELS // max(plan.shape))
        return _COLOURS[plan].repeat(zoom, axis=0).repeat(zoom, axis=1)


def floor_plan(rooms: NDArray, wall: float) -> NDArray:
    """One picture of all the square rooms, side by side in reading order, with walls around each."""
    across = math.ceil(math.sqrt(len(rooms)))
    walled = np.pad(rooms, ((0, -len(rooms) % across), (0, 1), (0, 1)), constant_values=wall)
    rows = [np.hstack(list(walled[first : first + across])) for first in range(0, len(walled), across)]
    return np.pad(np.vstack(rows), ((1, 0), (1, 0)), constant_values=wall)
