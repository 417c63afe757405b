"""The reinforce kind as the commands use it, and what its page holds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from pmt_ray.kinds.opened import OpenedRun
from pmt_ray.kinds.reinforce.keys import ReinforceCell, cells_of
from pmt_ray.kinds.reinforce.overview import AXES, SETTING_KEYS, Overview, with_own_budget
from pmt_ray.kinds.reinforce.plan import forecast
from pmt_ray.kinds.reinforce.runner import carry_out
from pmt_ray.kinds.reinforce.summary import summary
from pmt_ray.kinds.table import Kind
from pmt_ray.ray_release import check_rllib_ppo
from pmt_ray.report.baseline import differences_table, sentences
from pmt_ray.report.summary import Summary
from pmt_ray.report.text_table import TextTable, print_table
from pmt_ray.storage import Folder
from pmt_ray.study.cost import print_cost
from pmt_ray.study.file import Study
from pmt_ray.study.stored_run import Run

if TYPE_CHECKING:
    from pmt_ray.report.drawing import Picture


class ReinforceKind(Kind[ReinforceCell, Study[ReinforceCell]]):
    cell_type = ReinforceCell
    cells_of = staticmethod(cells_of)
    carry_out = staticmethod(carry_out)

    def plan(self, study: Study[ReinforceCell]) -> Study[ReinforceCell]:
        if any(cell.learner == "ppo" for cell in study.cells):
            check_rllib_ppo()
        return study

    def print_plan(self, study: Study[ReinforceCell], folder: Folder, workers: int) -> None:
        cells = pd.DataFrame(cell.columns() for cell in study.cells)
        settings = with_own_budget(cells)
        keys = [key for key in ReinforceCell.varying(settings, SETTING_KEYS) if key != "steps"] + AXES
        print_table(TextTable.of(settings, keys, {"steps for a seed": [f"{steps:,}" for steps in cells["steps"]]}))
        print_cost(forecast(study.cells, folder, workers), f"{len(cells):,}", cells["seeds"].sum(), folder, workers)

    def migrated(self, run: OpenedRun) -> OpenedRun:
        if "myopic_gap" in run.results:
            return run
        results = run.results.assign(online_reward_rate=run.results["training_rate"], myopic_gap=math.nan)
        return replace(run, results=results, tables=run.tables | {"results": results})

    def summary(self, runs: Sequence[Run]) -> Summary:
        return summary(Overview(runs))

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        from pmt_ray.kinds.reinforce.pictures import pictures

        return pictures(runs)

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.reinforce.pictures import NAMES
        from pmt_ray.report.page import page_paths

        return page_paths(NAMES)

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.report.page import page_files

        overview = Overview(runs)
        verdicts = list(overview.verdicts.values())
        return page_files(
            runs,
            summary(overview),
            lambda: self.pictures(runs),
            settings=overview.fixed_settings(),
            sentences=sentences(verdicts),
            differences=differences_table(verdicts, "setting"),
            ranking=overview.ranking_table(),
            others=overview.others_table(),
        )


KIND = ReinforceKind()
