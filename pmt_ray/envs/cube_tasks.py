"""The tasks of the cube, each of which is a goal, and the order of their visits.

A *site* is a place in the cube. Site (x, y, z) has the number (x·size + y)·size + z.
"""

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import draw_schedule
from pmt_ray.errors import InputError
from pmt_ray.hashing import generator

LARGEST_SIZE = 20


def count_goals(size: int, num_tasks: int) -> int:
    """The number of distinct goals. The start is never a goal, so a task for every site gives one fewer."""
    return min(num_tasks, size**3 - 1)


def check_tasks(size: int, num_tasks: int, switching: str) -> None:
    if num_tasks > size**3:
        raise InputError(
            f"num_tasks: {num_tasks:,} is more than the {size**3:,} sites of a cube of size {size}. "
            "Lower it, or raise size."
        )
    if switching == "no_repeat" and num_tasks < 2:
        raise InputError("switching: no_repeat needs two tasks or more. Raise num_tasks, or use random.")


class Progression:
    """One seed's goals, and the order in which they come. A seed's smaller sets of goals lie in its larger ones."""

    def __init__(self, seed: int, size: int, num_tasks: int, switching: str):
        self.seed, self.size, self.switching = seed, size, switching
        self.goals = 1 + generator(seed, "goals").permutation(size**3 - 1)[:num_tasks]

    def tasks(self, visits: int) -> NDArray[np.int32]:
        """The task of each visit. Asking for more visits leaves the earlier ones as they were."""
        return draw_schedule(self.switching, len(self.goals), visits, generator(self.seed, "schedule"))
