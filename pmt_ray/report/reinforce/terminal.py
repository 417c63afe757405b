"""What the commands print on standard output."""

import pandas as pd

from pmt_ray.report.cost import print_cost
from pmt_ray.report.reinforce.overview import AXES, Overview, table_of, varying_keys, with_own_budget
from pmt_ray.report.text_table import print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.reinforce.forecast import forecast
from pmt_ray.study.reinforce.plan import Plan
from pmt_ray.study.stored_run import Run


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
    print_cost(forecast(plan, folder, workers), f"{len(cells):,}", cells["seeds"].sum(), folder, workers)
