"""What `pmt plan` and `pmt run` print for a chain study."""

import pandas as pd

from pmt_ray.chains.limits import MOST_DENSE_STATES
from pmt_ray.report.chain import findings
from pmt_ray.report.chain.families import families_of
from pmt_ray.report.text_table import TextTable, print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.chain.cell import ChainCell
from pmt_ray.study.chain.world import WorldMeasure
from pmt_ray.study.cost import START_SECONDS
from pmt_ray.study.kinds import Study
from pmt_ray.study.progress import duration
from pmt_ray.study.stored_run import Run


def print_run(run: Run) -> None:
    families = families_of([run])
    print_table(findings.means_table(families, findings.MAIN))
    if (exponents := findings.exponents_table(families)).rows:
        print_table(exponents)
    for family in families:
        print(findings.scalability(family))
    print_warnings(findings.cautions(families))


def print_plan(study: Study[ChainCell], folder: Folder, workers: int) -> None:
    cells = pd.DataFrame(cell.columns() for cell in study.cells)
    keys = [key for key in cells if key in ("family", "nu") or (key != "env" and cells[key].nunique() > 1)]
    states = [cell.scaled.num_states for cell in study.cells]
    print_table(TextTable.of(cells, keys, {"|S|": [f"{count:,}" for count in states]}))
    if max(states) > MOST_DENSE_STATES:
        print_warnings([f"t_mix, t_cesaro and D* are skipped above {MOST_DENSE_STATES:,} recurrent states."])
    left = [
        _seconds(count) * sum(not folder.exists(WorldMeasure(cell, repeat).path) for repeat in range(cell.seeds))
        for cell, count in zip(study.cells, states, strict=True)
    ]
    seconds = START_SECONDS + max(sum(left) / workers, *left)
    print(f"Cells: {len(cells):,}, making {cells['seeds'].sum():,} rows of results")
    print(f"Time:  very roughly {duration(seconds)} with {workers} worker{'s' * (workers > 1)}")


def _seconds(states: int) -> float:
    """For one world on a 2 GHz core. Dense powers take most of it, up to their limit."""
    return 0.5 + (states / 600) ** 3 * (states <= MOST_DENSE_STATES) + min(states / 300, 30 + states / 5000)
