"""What the commands print on standard output."""

import pandas as pd
from rich.filesize import decimal

from pmt_ray.report.reinforce.overview import AXES, Overview, table_of, varying_keys, with_own_budget
from pmt_ray.report.text_table import print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.progress import duration
from pmt_ray.study.reinforce.plan import Plan
from pmt_ray.study.stored_run import Run

_START_SECONDS, _TRIAL_SECONDS = 20, 0.2
_REPORT_BYTES, _TRIAL_BYTES, _SEED_BYTES, _TRACKED_BYTES = 1_000_000, 20_000, 300, 6000


def print_run(run: Run) -> None:
    overview = Overview([run])
    print("Reward rate over all tasks after training, with 95% intervals:")
    print_table(overview.rate_table(), "lines")
    if ranking := overview.ranking_table():
        print_table(ranking, "settings")
    print_warnings(overview.cautions())


def print_plan(plan: Plan, folder: Folder, workers: int) -> None:
    cells = pd.DataFrame(cell.columns() for cell in plan.study.cells)
    settings = with_own_budget(cells)
    keys = [key for key in varying_keys(settings) if key != "steps"]
    print_table(table_of(settings, [*keys, *AXES], {"steps for a seed": [f"{steps:,}" for steps in cells["steps"]]}))

    left = [[batch for batch in cell if not folder.exists(batch.path)] for cell in plan.batches]
    steps = (cells["steps"] * cells["seeds"]).sum()
    steps_left = sum(batch.cell.course.steps * len(batch.repeats) for cell in left for batch in cell)
    not_stored = f", of which {steps_left:,} are not yet in {folder.address}" if steps_left != steps else ""
    # A cell is one trial, so no number of workers beats the slowest.
    trials = [_TRIAL_SECONDS + sum(batch.seconds for batch in cell) for cell in left]
    seconds = _START_SECONDS + max(sum(trials) / workers, max(trials))
    tracked = sum(cell[0].tracked for cell in plan.batches)
    disk = _REPORT_BYTES + len(cells) * _TRIAL_BYTES + cells["seeds"].sum() * _SEED_BYTES + tracked * _TRACKED_BYTES
    print(f"Cells: {len(cells):,}, making {cells['seeds'].sum():,} rows of results")
    print(f"Steps: {steps:,}{not_stored}")
    print(f"Disk:  about {decimal(disk)}")
    print(f"Time:  about {duration(seconds)} with {workers} worker{'s' * (workers > 1)} on 2 GHz cores")
