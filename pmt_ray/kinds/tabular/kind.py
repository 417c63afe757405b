"""The tabular kind as the commands use it, and what its page holds."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pmt_ray.kinds.table import Kind
from pmt_ray.kinds.tabular.keys import TabularCell, cells_of
from pmt_ray.kinds.tabular.overview import Overview
from pmt_ray.kinds.tabular.plan import Plan, forecast, plan_study
from pmt_ray.kinds.tabular.regret_tables import chosen_table, claim_table, regret_table, table_files
from pmt_ray.kinds.tabular.runner import carry_out
from pmt_ray.kinds.tabular.summary import summary
from pmt_ray.report.summary import Summary
from pmt_ray.report.text_table import TextTable, print_table
from pmt_ray.storage import Folder
from pmt_ray.study.cost import print_cost
from pmt_ray.study.stored_run import Run

if TYPE_CHECKING:
    from pmt_ray.report.drawing import Picture


class TabularKind(Kind[TabularCell, Plan]):
    cell_type = TabularCell
    cells_of = staticmethod(cells_of)
    plan = staticmethod(plan_study)
    carry_out = staticmethod(carry_out)

    def print_plan(self, plan: Plan, folder: Folder, workers: int) -> None:
        cost = forecast(plan, folder, workers)
        rows = [
            [search.columns()["env"], search.agent.name, f"{len(search.agent.grid):,}", f"{search.steps:,}"]
            for search in plan.searches
        ]
        print_table(TextTable(["world", "agent", "trials", "steps for a seed"], rows), "searches")
        results = sum(search.cell.seeds * len(search.horizons) for search in plan.searches)
        print_cost(cost, f"{len(plan.trials):,} trials", results, folder, workers)
        if any(search.own for search in plan.searches):
            print("That takes a step of your own agent to cost 10 µs.")

    def summary(self, runs: Sequence[Run]) -> Summary:
        return summary(Overview(runs), runs)

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        from pmt_ray.kinds.tabular.pictures import pictures

        return pictures(runs)

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.tabular.pictures import NAMES
        from pmt_ray.report.page import page_paths

        return ["regret.csv", "hyperparameters.csv", "regret.tex", "paper_regret.tex", *page_paths(NAMES)]

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.report.page import page_files

        overview = Overview(runs)
        return table_files(overview) | page_files(
            runs,
            summary(overview, runs),
            lambda: self.pictures(runs),
            notes=overview.notes(),
            settings=overview.fixed_settings(),
            regret=regret_table(overview, "regret"),
            paper_regret=regret_table(overview, "paper_regret"),
            claim=claim_table(overview, "regret"),
            chosen=chosen_table(overview),
        )


KIND = TabularKind()
