"""What a plan will cost, roughly."""

from pmt_ray.storage import Folder
from pmt_ray.study.cost import START_SECONDS, Forecast
from pmt_ray.study.reinforce.plan import Plan

_TRIAL_SECONDS = 0.2
_REPORT_BYTES, _TRIAL_BYTES, _SEED_BYTES, _TRACKED_BYTES = 1_000_000, 20_000, 300, 6000


def forecast(plan: Plan, folder: Folder, workers: int) -> Forecast:
    cells = plan.study.cells
    left = [[batch for batch in cell if not folder.exists(batch.path)] for cell in plan.batches]
    trials = [_TRIAL_SECONDS + sum(batch.seconds for batch in cell) for cell in left]
    seeds, tracked = sum(cell.seeds for cell in cells), sum(cell[0].tracked for cell in plan.batches)
    return Forecast(
        steps=sum(cell.course.steps * cell.seeds for cell in cells),
        steps_left=sum(batch.cell.course.steps * len(batch.repeats) for cell in left for batch in cell),
        disk_bytes=_REPORT_BYTES + len(cells) * _TRIAL_BYTES + seeds * _SEED_BYTES + tracked * _TRACKED_BYTES,
        # A cell is one trial, so no number of workers beats the slowest.
        seconds=START_SECONDS + max(sum(trials) / workers, *trials),
    )
