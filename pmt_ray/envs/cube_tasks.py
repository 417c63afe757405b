"""Which goals a seed's tasks have, and the order of their visits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import draw_schedule
from pmt_ray.errors import InputError
from pmt_ray.hashing import generator
from pmt_ray.values import whole

LARGEST_SIZE = 20
EVERY_EPISODE = 0  # as τ


def parse_tau(value: Any, most: int = 2**63 - 1) -> int:
    """τ as it was given, which may be the word episode."""
    try:
        return EVERY_EPISODE if str(value).lower() == "episode" else whole(1, most)(value)
    except ValueError as error:
        raise ValueError(f"{error} To switch after every episode, write episode.") from None


def count_goals(size: int, num_tasks: int) -> int:
    """The start is no goal, so a task for every site means one fewer."""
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
    """Site (x, y, z) has the number (x·size + y)·size + z. A seed's smaller sets of goals lie in its larger ones."""

    def __init__(self, seed: int, size: int, num_tasks: int, switching: str):
        self.seed, self.size, self.switching = seed, size, switching
        self.goals = 1 + generator(seed, "goals").permutation(size**3 - 1)[:num_tasks]

    def tasks(self, visits: int) -> NDArray[np.int32]:
        """The task of each visit. Asking for more visits leaves the earlier ones as they were."""
        return draw_schedule(self.switching, len(self.goals), visits, generator(self.seed, "schedule"))
