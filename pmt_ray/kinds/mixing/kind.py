"""The mixing kind as the commands use it, and what its page holds."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from pmt_ray.kinds.mixing.analysis.fits import all_fits, fits_table
from pmt_ray.kinds.mixing.analysis.overview import Overview, settings_table, with_absolute_error
from pmt_ray.kinds.mixing.forecast import as_it_would_run, forecast
from pmt_ray.kinds.mixing.keys import MixingCell, cells_of
from pmt_ray.kinds.mixing.plan import Plan, plan_study
from pmt_ray.kinds.mixing.report.causes import causes, variance_table
from pmt_ray.kinds.mixing.report.cautions import notes
from pmt_ray.kinds.mixing.report.player_warnings import merged
from pmt_ray.kinds.mixing.report.rates import COMPARISONS, RATES, comparisons_table, rates_table
from pmt_ray.kinds.mixing.runner import carry_out
from pmt_ray.kinds.mixing.stored import migrated
from pmt_ray.kinds.mixing.summary import summary
from pmt_ray.kinds.table import Kind
from pmt_ray.report.summary import Summary
from pmt_ray.report.text_table import (
    print_labels,
    print_table,
    print_warnings,
    short_task_lists,
    spelt_out,
    with_whole_lists,
)
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.cost import print_cost
from pmt_ray.study.stored_run import Run

if TYPE_CHECKING:
    from pmt_ray.report.drawing import Picture


class MixingKind(Kind[MixingCell, Plan]):
    cell_type = MixingCell
    cells_of = staticmethod(cells_of)
    plan = staticmethod(plan_study)
    carry_out = staticmethod(carry_out)
    migrated = staticmethod(migrated)

    def print_plan(self, plan: Plan, folder: Folder, workers: int) -> None:
        plan, divisible = as_it_would_run(plan, Store(folder))
        cost = forecast(plan, Store(folder), workers, divisible)
        cells = with_absolute_error(pd.DataFrame(planned.columns() for planned in plan.cells))
        steps = [f"{planned.cell.steps_per_repeat:,}" for planned in plan.cells]
        labels, players = short_task_lists(cells["tasks"]), plan.players.values()
        print_table(settings_table(cells.replace({"tasks": labels}), {"steps for a seed": steps}))
        print_labels(spelt_out(labels))
        print_warnings(merged((task, player.source, text) for task, player in players for text in player.warnings))
        print_cost(cost, f"{len(cells):,}", cells["seeds"].sum(), folder, workers, "like this machine's cores")
        if budgets := sum(planned.cell.budget * planned.cell.seeds for planned in plan.cells if planned.cell.grows):
            print(f"That is the first round. Pools may then grow to {budgets:,} steps in all.")

    def summary(self, runs: Sequence[Run]) -> Summary:
        return summary(Overview(runs))

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        from pmt_ray.kinds.mixing.pictures import pictures

        return pictures(runs)

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.mixing.pictures import NAMES
        from pmt_ray.report.page import page_paths

        return ["fits.csv", *page_paths(NAMES)]

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.report.exports import as_csv
        from pmt_ray.report.page import page_files

        overview = Overview(runs)
        fits = all_fits(overview)
        lines = [with_whole_lists(line, overview.task_lists) for line in fits["line"]]
        return {"fits.csv": as_csv(fits.assign(line=lines))} | page_files(
            runs,
            summary(overview),
            lambda: self.pictures(runs),
            notes=notes(overview),
            settings=overview.fixed_settings(),
            spread=overview.spread_table(),
            rates=(rates_table(overview), RATES),
            comparisons=(comparisons_table(overview), COMPARISONS),
            causes=causes(overview),
            variances=variance_table(overview),
            fits=fits_table(fits),
            tasks=overview.tasks_table(),
        )


KIND = MixingKind()
