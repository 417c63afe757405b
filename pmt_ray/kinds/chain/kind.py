"""The chain kind as the commands use it, and what its page holds."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from pmt_ray.chains.limits import MOST_DENSE_STATES
from pmt_ray.kinds.chain import findings
from pmt_ray.kinds.chain.families import all_fits, families_of, fixed_settings
from pmt_ray.kinds.chain.keys import ChainCell, cells_of
from pmt_ray.kinds.chain.runner import carry_out, seconds_left
from pmt_ray.kinds.chain.summary import summary
from pmt_ray.kinds.table import Kind
from pmt_ray.report.summary import Summary
from pmt_ray.report.text_table import TextTable, print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.cost import wall_seconds
from pmt_ray.study.file import Study
from pmt_ray.study.progress import duration
from pmt_ray.study.stored_run import Run

if TYPE_CHECKING:
    from pmt_ray.report.drawing import Picture


class ChainKind(Kind[ChainCell, Study[ChainCell]]):
    cell_type = ChainCell
    cells_of = staticmethod(cells_of)
    carry_out = staticmethod(carry_out)

    def print_plan(self, study: Study[ChainCell], folder: Folder, workers: int) -> None:
        cells = pd.DataFrame(cell.columns() for cell in study.cells)
        keys = [key for key in cells if key in ("family", "nu") or (key != "env" and cells[key].nunique() > 1)]
        states = [cell.scaled.num_states for cell in study.cells]
        print_table(TextTable.of(cells, keys, {"|S|": [f"{count:,}" for count in states]}))
        if max(states) > MOST_DENSE_STATES:
            print_warnings([f"t_mix, t_cesaro and D* are skipped above {MOST_DENSE_STATES:,} recurrent states."])
        seconds = wall_seconds([seconds_left(cell, folder) for cell in study.cells], workers)
        print(f"Cells: {len(cells):,}, making {cells['seeds'].sum():,} rows of results")
        print(f"Time:  very roughly {duration(seconds)} with {workers} worker{'s' * (workers > 1)}")

    def summary(self, runs: Sequence[Run]) -> Summary:
        return summary(families_of(runs))

    def pictures(self, runs: Sequence[Run]) -> "Iterable[Picture | None]":
        from pmt_ray.kinds.chain.pictures import pictures

        return pictures(runs)

    def report_paths(self) -> list[str]:
        from pmt_ray.kinds.chain.pictures import NAMES
        from pmt_ray.report.page import page_paths

        return ["fits.csv", *page_paths(NAMES)]

    def report(self, runs: Sequence[Run]) -> dict[str, bytes]:
        from pmt_ray.report.exports import as_csv
        from pmt_ray.report.page import page_files

        families = families_of(runs)
        return {"fits.csv": as_csv(all_fits(families))} | page_files(
            runs,
            summary(families),
            lambda: self.pictures(runs),
            notes=findings.notes(families),
            settings=fixed_settings(families),
            exponents=findings.exponents_table(families),
            others=findings.means_table(families, findings.OTHERS),
            scalability=list(map(findings.scalability, families)),
            regions=findings.means_table(families, findings.REGION),
            improvement=findings.improvement_table(families),
        )


KIND = ChainKind()
