"""`observe_task`: telling the agent which task it is in, by a one-hot in its observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pmt_ray.errors import InputError

_KEY = "task"


def with_one_hot(space: gym.Space, count: int) -> gym.Space:
    """The observation space with room for a one-hot of `count` tasks.

    A Dict gains the entry "task", and an image becomes such a Dict. Any other space is flattened, and the one-hot goes
    at its end.
    """
    one_hot = spaces.Box(0, 1, (count,), np.float32)
    if isinstance(space, spaces.Dict):
        if _KEY in space.spaces:
            raise InputError(f"observe_task: the observation has an entry {_KEY!r} already. Remove observe_task.")
        return spaces.Dict({**space.spaces, _KEY: one_hot})
    if isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8:
        return spaces.Dict({"observation": space, _KEY: one_hot})
    if not isinstance(flat := spaces.flatten_space(space), spaces.Box):
        raise InputError(f"observe_task: {space} cannot be flattened. Put the task in the observation yourself.")
    dtype: Any = np.float64 if flat.dtype == np.float64 else np.float32
    low, high = (np.append(*ends).astype(dtype) for ends in ((flat.low, one_hot.low), (flat.high, one_hot.high)))
    return spaces.Box(low, high, dtype=dtype)


class ShownTask(gym.ObservationWrapper):
    """Adds the one-hot of task number `task` to each observation, as `with_one_hot` lays it out."""

    def __init__(self, env: gym.Env, task: int, count: int):
        super().__init__(env)
        self._own_space = env.observation_space
        self.observation_space = with_one_hot(self._own_space, count)
        self.is_flat = isinstance(self.observation_space, spaces.Box)
        self._one_hot = (np.arange(count) == task).astype(np.float32)
        if self.is_flat:
            self._size = spaces.flatdim(self._own_space)
            self._blank = np.append(np.zeros(self._size), self._one_hot).astype(self.observation_space.dtype)

    def observation(self, observation: Any) -> Any:
        if self.is_flat:
            return self._filled(self._blank.copy(), observation)
        entries = observation if isinstance(self._own_space, spaces.Dict) else {"observation": observation}
        return {**entries, _KEY: self._one_hot.copy()}

    def batch(self, observations: Any) -> np.ndarray:
        """The flat observations of several instances, a row for each."""
        rows = self._blank[None].repeat(len(observations), axis=0)
        if isinstance(observations, np.ndarray):
            rows[:, : self._size] = observations
        else:
            for row, observation in zip(rows, observations, strict=True):
                self._filled(row, observation)
        return rows

    def _filled(self, row: np.ndarray, observation: Any) -> np.ndarray:
        """`row`, with the flattened observation written at its start.

        Gymnasium's `flatten` takes as long as a quick task's step, so the usual spaces do without it.
        """
        if isinstance(space := self._own_space, spaces.Discrete):
            row[observation - space.start] = 1
        else:
            is_box = isinstance(space, spaces.Box)
            row[: self._size] = np.ravel(observation) if is_box else spaces.flatten(space, observation)
        return row
