"""Cutting each cell's seeds into batches, which are what the cache keeps."""

from dataclasses import dataclass

from pmt_ray.study.cache import path_of
from pmt_ray.study.kinds import Study
from pmt_ray.study.reinforce.cell import Cell

# Raise this with any change to the numbers, so that caches are not reused.
_REVISION = 1
_BATCH_SECONDS = 3
# On one 2 GHz Xeon core.
_STEP_SECONDS = {"reinforce": 4e-6, "replay": 4e-6, "ppo": 8e-4}
_EVALUATED_STEP_SECONDS, _EXACT_CELL_SECONDS = 7e-7, 1.5e-6


@dataclass(frozen=True)
class Batch:
    cell: Cell
    repeats: range

    @property
    def tracked(self) -> int:
        """Only the first seed has curves."""
        return min(self.cell.tracked_tasks, self.cell.goals) if self.repeats.start == 0 else 0

    @property
    def path(self) -> str:
        keys = self.cell.columns() | {"seeds": None, "steps_per_task": None, "tracked_tasks": self.tracked}
        return path_of(_REVISION, keys, self.repeats.start, self.repeats.stop)

    @property
    def seconds(self) -> float:
        curves = 50 * self.tracked * self.cell.size**3 * _EXACT_CELL_SECONDS
        return len(self.repeats) * _seconds_a_seed(self.cell) + curves


@dataclass(frozen=True)
class Plan:
    study: Study[Cell]
    batches: list[list[Batch]]  # for each cell


def plan_study(study: Study[Cell]) -> Plan:
    return Plan(study, list(map(_batches, study.cells)))


def _batches(cell: Cell) -> list[Batch]:
    size = max(1, int(_BATCH_SECONDS / _seconds_a_seed(cell)))
    return [Batch(cell, range(first, min(first + size, cell.seeds))) for first in range(0, cell.seeds, size)]


def _seconds_a_seed(cell: Cell) -> float:
    training = cell.course.steps * (1 + cell.settings.replays) * _STEP_SECONDS[cell.learner]
    return training + max(cell.goals, 300) * cell.episode_cap * _EVALUATED_STEP_SECONDS
