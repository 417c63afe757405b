"""The learner kind as the commands use it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from pmt_ray.kinds.learner.forecast import forecast
from pmt_ray.kinds.learner.keys import LearnerCell, cells_of
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.kinds.learner.plan import Plan, plan_study
from pmt_ray.kinds.learner.runner import carry_out
from pmt_ray.kinds.learner.summary import summary
from pmt_ray.kinds.opened import OpenedRun
from pmt_ray.kinds.table import Kind
from pmt_ray.report.baseline import differences_table, sentences
from pmt_ray.report.summary import Summary
from pmt_ray.report.text_table import TextTable, print_labels, print_table, short_task_lists, spelt_out
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.cost import print_cost
from pmt_ray.study.stored_run import Run

if TYPE_CHECKING:
    from pmt_ray.report.drawing import Picture


class LearnerKind(Kind[LearnerCell, Plan]):
    cell_type = LearnerCell
    cells_of = staticmethod(cells_of)
    plan = staticmethod(plan_study)
    carry_out = staticmethod(carry_out)

    def print_plan(self, plan: Plan, folder: Folder, workers: int) -> None:
        cells = pd.DataFrame(
            cell.keys.columns() | {"agent": cell.agent.name, "algorithm": cell.agent.algorithm} for cell in plan.cells
        )
        keys = dict.fromkeys(["agent", *LearnerCell.varying(cells, LearnerCell.declared()), "tau"])
        trials = [cell.keys.count_trials(cell.agent) for cell in plan.cells]
        labels = short_task_lists(cells["tasks"])
        cells["tasks"] = cells["tasks"].replace(labels)
        print_table(TextTable.of(cells, list(keys), {"trials": [f"{count:,}" for count in trials]}))
        print_labels(spelt_out(labels))
        distinct, cost = forecast(plan, folder, workers)
        print_cost(cost, f"{len(cells):,}, with {distinct:,} trials", cells["seeds"].sum(), folder, workers)
        print("That is for quick tasks and small networks with their usual settings. Images take far longer.")

    def migrated(self, run: OpenedRun) -> OpenedRun:
        """A policy's path is stored from the run's folder, so that the folder can move."""

        def whole(policy: str) -> str:
            source, _, path = policy.partition(":")
            return f"{source}:{address_in(home, path)}"

        home = Store(Folder.at(run.path)).folder.address
        results = run.results.assign(policy=run.results["policy"].map(whole, na_action="ignore").astype("string"))
        return replace(run, results=results, tables=run.tables | {"results": results})

    def summary(self, runs: Sequence[Run]) -> Summary:
        return summary(Overview(runs))

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        from pmt_ray.kinds.learner.pictures import pictures

        return pictures(runs)

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.learner.pictures import NAMES
        from pmt_ray.report.page import page_paths

        return page_paths(NAMES)

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.kinds.learner.pictures import sheets_of
        from pmt_ray.report.page import page_files

        overview = Overview(runs)
        drawn, lines = sum(len(sheet.lines) for sheet in sheets_of(overview)), len(overview.lines)
        undrawn = [f"The figures show {drawn} of the {lines} lines. The tables have them all."] * (drawn < lines)
        return page_files(
            runs,
            summary(overview),
            lambda: self.pictures(runs),
            settings=overview.fixed_settings(),
            score=overview.score_name,
            notes=[*overview.notes(), *undrawn],
            sentences=sentences(overview.verdicts),
            differences=differences_table(overview.verdicts, "agent"),
            others=overview.others_table(),
            agents=overview.agents_table(),
            searches=overview.searches_table(),
        )


KIND = LearnerKind()
