"""The reinforce kind as the commands use it, with what they print and what its page holds."""

from collections.abc import Sequence

import pandas as pd

from pmt_ray.kinds.reinforce.keys import ReinforceCell, cells_of
from pmt_ray.kinds.reinforce.overview import AXES, Overview, table_of, varying_keys, with_own_budget
from pmt_ray.kinds.reinforce.plan import Plan, forecast, plan_study
from pmt_ray.kinds.reinforce.runner import carry_out
from pmt_ray.kinds.table import Kind
from pmt_ray.report.text_table import print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.cost import print_cost
from pmt_ray.study.stored_run import Run


class ReinforceKind(Kind[ReinforceCell, Plan]):
    cell_type = ReinforceCell
    cells_of = staticmethod(cells_of)
    plan = staticmethod(plan_study)
    carry_out = staticmethod(carry_out)

    def print_plan(self, plan: Plan, folder: Folder, workers: int) -> None:
        cells = pd.DataFrame(cell.columns() for cell in plan.study.cells)
        settings = with_own_budget(cells)
        keys = [key for key in varying_keys(settings) if key != "steps"]
        print_table(
            table_of(settings, [*keys, *AXES], {"steps for a seed": [f"{steps:,}" for steps in cells["steps"]]})
        )
        print_cost(forecast(plan, folder, workers), f"{len(cells):,}", cells["seeds"].sum(), folder, workers)

    def print_run(self, run: Run) -> None:
        overview = Overview([run])
        print("Reward rate over all tasks after training, with 95% intervals:")
        print_table(overview.rate_table(), "lines")
        if ranking := overview.ranking_table():
            print_table(ranking, "settings")
        print_warnings(overview.cautions())

    def write_report(self, runs: Sequence[Run], folder: Folder) -> None:
        from pmt_ray.kinds.reinforce.against_tasks import CONTINUAL, RATES, continual_picture, rate_picture
        from pmt_ray.kinds.reinforce.heat_map import NAMES, heat_maps
        from pmt_ray.report.page import write_page

        overview = Overview(runs)
        write_page(
            runs,
            folder,
            [RATES, CONTINUAL, *NAMES],
            lambda: [rate_picture(overview), continual_picture(overview), *heat_maps(overview)],
            settings=overview.fixed_settings(),
            cautions=overview.cautions(),
            ranking=overview.ranking_table(),
            results=overview.results_table(),
        )


KIND = ReinforceKind()
