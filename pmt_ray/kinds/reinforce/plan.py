"""A reinforce study's plan: each cell's seeds in batches, which the cache keeps, and what they will cost."""

from dataclasses import dataclass

from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.storage import Folder
from pmt_ray.study.cache import path_of
from pmt_ray.study.cost import Forecast, wall_seconds

# Raise this with any change to the numbers, so that caches are not reused.
_REVISION = 2
_BATCH_SECONDS = 3
# On one 2 GHz Xeon core.
_STEP_SECONDS = {"reinforce": 4e-6, "replay": 4e-6, "ppo": 8e-4}
_EVALUATED_STEP_SECONDS, _EXACT_CELL_SECONDS = 7e-7, 1.5e-6
_GAP_DRAWS = 100
_REPORT_BYTES, _TRIAL_BYTES, _SEED_BYTES, _TRACKED_BYTES = 1_000_000, 20_000, 300, 6000


@dataclass(frozen=True)
class SeedBatch:
    cell: ReinforceCell
    repeats: range

    @property
    def tracked(self) -> int:
        """How many tasks get a curve of their reward rate. Only the first seed has curves."""
        return min(self.cell.tracked_tasks, self.cell.goals) if self.repeats.start == 0 else 0

    @property
    def path(self) -> str:
        keys = self.cell.hashed_columns() | {"seeds": None, "steps_per_task": None, "tracked_tasks": self.tracked}
        return path_of(_REVISION, keys, self.repeats.start, self.repeats.stop)

    @property
    def seconds(self) -> float:
        curves = 50 * self.tracked * self.cell.size**3 * _EXACT_CELL_SECONDS
        return len(self.repeats) * _seconds_a_seed(self.cell) + curves


def batches_of(cell: ReinforceCell) -> list[SeedBatch]:
    """The cell's seeds, in batches of about three seconds of work, or of one seed if that takes longer."""
    size = max(1, int(_BATCH_SECONDS / _seconds_a_seed(cell)))
    return [SeedBatch(cell, range(first, min(first + size, cell.seeds))) for first in range(0, cell.seeds, size)]


def missing_batches(cell: ReinforceCell, folder: Folder) -> list[SeedBatch]:
    return [batch for batch in batches_of(cell) if not folder.exists(batch.path)]


def _seconds_a_seed(cell: ReinforceCell) -> float:
    training = cell.course.steps * (1 + cell.settings.replays) * _STEP_SECONDS[cell.learner]
    return training + (max(cell.goals, 300) + _GAP_DRAWS) * cell.episode_cap * _EVALUATED_STEP_SECONDS


def forecast(cells: list[ReinforceCell], folder: Folder, workers: int) -> Forecast:
    left = [missing_batches(cell, folder) for cell in cells]
    trials = [sum(batch.seconds for batch in cell) for cell in left]
    seeds, tracked = sum(cell.seeds for cell in cells), sum(batches_of(cell)[0].tracked for cell in cells)
    return Forecast(
        steps=sum(cell.course.steps * cell.seeds for cell in cells),
        steps_left=sum(batch.cell.course.steps * len(batch.repeats) for cell in left for batch in cell),
        disk_bytes=_REPORT_BYTES + len(cells) * _TRIAL_BYTES + seeds * _SEED_BYTES + tracked * _TRACKED_BYTES,
        seconds=wall_seconds(trials, workers),
    )
