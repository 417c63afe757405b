"""`pmt/Cube-v0`: the grid world of the paper's section 6.1, whose goal changes passively."""

import sys
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.cube_tasks import LARGEST_SIZE, Progression, check_tasks
from pmt_ray.envs.schedules import RULES, parse_tau
from pmt_ray.errors import InputError
from pmt_ray.values import checked, one_of, whole

Observation = NDArray[np.float32]


class CubeEnv(gymnasium.Env[Observation, np.int64]):
    """Episodes start in the corner (0, 0, 0). Action 2k steps down axis k, and 2k + 1 up. Nearing the goal pays 1.

    An episode terminates at the goal. It is truncated after `episode_cap` steps, and when the visit's τ steps are over.
    `reset(seed=...)` draws the goals and their order, and `reset()` carries on with them.
    """

    def __init__(
        self,
        size: int = 10,
        num_tasks: int = 1,
        tau: int | str = "episode",
        switching: str = "random",
        episode_cap: int = 100,
    ):
        self._size = checked("size", whole(2, LARGEST_SIZE), size)
        self._num_tasks = checked("num_tasks", whole(1, sys.maxsize), num_tasks)
        self._cap = checked("episode_cap", whole(1, sys.maxsize), episode_cap)
        self._tau = checked("tau", parse_tau, tau)
        self._switching = checked("switching", one_of(*RULES), switching)
        check_tasks(self._size, self._num_tasks, self._switching)
        self._progression: Progression | None = None
        self.observation_space = gymnasium.spaces.Box(0, 1, (6 * self._size,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(6)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._progression is None:
            seed = int(self.np_random.integers(2**63)) if seed is None else seed
            self._progression = Progression(seed, self._size, self._num_tasks, self._switching)
            self._tasks = self._progression.tasks(1)
            self._visit = self._visit_steps = 0
        elif self._visit_steps >= max(self._tau, 1):
            self._visit, self._visit_steps = self._visit + 1, 0
        if self._visit == len(self._tasks):
            self._tasks = self._progression.tasks(2 * self._visit)
        goal = self._progression.goals[self._tasks[self._visit]]
        self._goal = [int(place) for place in np.unravel_index(goal, (self._size,) * 3)]
        self._position, self._episode_steps = [0, 0, 0], 0
        return self._observe(), self._info()

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < 6:
            raise InputError(f"{action} is not an action of the cube. Give a whole number from 0 to 5.")
        axis, up = divmod(int(action), 2)
        before, wanted = self._position[axis], self._goal[axis]
        after = self._position[axis] = min(max(before + 2 * up - 1, 0), self._size - 1)
        self._episode_steps += 1
        self._visit_steps += 1
        reward = float(abs(after - wanted) < abs(before - wanted))
        arrived = self._position == self._goal
        out_of_time = self._episode_steps >= self._cap or self._visit_steps >= self._tau > 0
        return self._observe(), reward, arrived, out_of_time and not arrived, self._info()

    def _observe(self) -> Observation:
        observation = np.zeros(6 * self._size, np.float32)
        for part, place in enumerate(self._position + self._goal):
            observation[part * self._size + place] = 1
        return observation

    def _info(self) -> dict[str, Any]:
        return {"task": int(self._tasks[self._visit]), "visit": self._visit}
