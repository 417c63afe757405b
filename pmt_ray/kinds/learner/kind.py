"""The learner kind as the commands use it."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pmt_ray.kinds.learner.forecast import forecast
from pmt_ray.kinds.learner.keys import LearnerCell, cells_of
from pmt_ray.kinds.learner.overview import Overview, print_run
from pmt_ray.kinds.learner.plan import Plan, plan_study
from pmt_ray.kinds.learner.runner import carry_out
from pmt_ray.kinds.table import Kind
from pmt_ray.report.text_table import TextTable, print_table
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.cost import print_cost
from pmt_ray.study.stored_run import Run


class LearnerKind(Kind[LearnerCell, Plan]):
    cell_type = LearnerCell
    cells_of = staticmethod(cells_of)
    plan = staticmethod(plan_study)
    carry_out = staticmethod(carry_out)
    print_run = staticmethod(print_run)

    def print_plan(self, plan: Plan, folder: Folder, workers: int) -> None:
        cells = pd.DataFrame(
            cell.keys.columns() | {"agent": cell.agent.name, "algorithm": cell.agent.algorithm} for cell in plan.cells
        )
        keys = dict.fromkeys(["agent", *LearnerCell.varying(cells, LearnerCell.declared()), "tau"])
        trials = [cell.keys.count_trials(cell.agent) for cell in plan.cells]
        print_table(TextTable.of(cells, list(keys), {"trials": [f"{count:,}" for count in trials]}))
        distinct, cost = forecast(plan, folder, workers)
        print_cost(cost, f"{len(cells):,}, with {distinct:,} trials", cells["seeds"].sum(), folder, workers)
        print("That is for quick tasks and small networks with their usual settings. Images take far longer.")

    def migrated(self, run: Run) -> Run:
        """A policy's path is stored from the run's folder, so that the folder can move."""

        def whole(policy: str) -> str:
            source, _, path = policy.partition(":")
            return f"{source}:{address_in(home, path)}"

        home = Store(Folder.at(run.path)).folder.address
        results = run.results.assign(policy=run.results["policy"].map(whole, na_action="ignore").astype("string"))
        return replace(run, results=results, tables=run.tables | {"results": results})

    def warnings(self, run: Run) -> list[str]:
        return Overview([run]).cautions()

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.learner.pictures import NAMES
        from pmt_ray.report.page import figure_files

        return figure_files(NAMES)

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.kinds.learner.pictures import report_files

        return report_files(runs)


KIND = LearnerKind()
