"""What the commands print on standard output."""

from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from pmt_ray.policies.protocol import Agent
from pmt_ray.report.cautions import cautions
from pmt_ray.report.numbers import figure, with_spread
from pmt_ray.report.overview import Overview, TextTable, settings_table, with_absolute_error
from pmt_ray.rollout.evaluation import Evaluation
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.forecast import forecast
from pmt_ray.study.plan import Plan
from pmt_ray.study.progress import duration
from pmt_ray.study.stored_run import Run

_MOST_ROWS = 24


def print_run(run: Run) -> None:
    overview = Overview([run])
    _print_table(overview.results_table(in_full=False))
    _print_warnings(cautions(overview))
    print(f"Report: {run.path}/report.html")


def print_plan(plan: Plan, folder: Folder, workers: int) -> None:
    cost = forecast(plan, Store(folder), workers)
    cells = with_absolute_error(pd.DataFrame(planned.cell.columns() for planned in plan.cells))
    _print_table(
        settings_table(cells, {"steps in a trace": [f"{steps:,}" for steps in cells["tau"] * cells["horizon"]]})
    )
    _print_warnings(dict.fromkeys(text for _, agent in plan.agents.values() for text in agent.warnings))
    left = f", of which {cost.steps_left:,} are not yet in {folder.address}" if cost.steps_left != cost.steps else ""
    print(f"Cells: {len(cells):,}, making {cells['seeds'].sum():,} rows of results")
    print(f"Steps: {cost.steps:,}{left}")
    print(f"Disk:  about {decimal(cost.disk_bytes)}")
    print(f"Time:  about {duration(cost.seconds)} with {workers} worker{'s' * (workers > 1)} like this machine's cores")


def print_evaluation(agent: Agent, evaluation: Evaluation) -> None:
    print(f"{agent.source} on {agent.task.spec.id}" + (f" (trained on {agent.trained_on})" if agent.trained_on else ""))
    print(f"Return:      {with_spread(evaluation.mean_return, evaluation.std_return)}")
    print(f"Episodes:    {evaluation.episodes:,}")
    print(f"Reward rate: {figure(evaluation.reward_rate)} a step")
    print(f"Speed:       {evaluation.steps_per_second:,.0f} steps/s")
    _print_warnings(evaluation.notes)


def _print_table(content: TextTable) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # A log has no edge to fold at.
    columns = [Column(heading, justify="right", overflow="fold") for heading in content.headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in content.rows[:_MOST_ROWS]:
        table.add_row(*row)
    console.print(table)
    if len(content.rows) > _MOST_ROWS:
        print(f"... and {len(content.rows) - _MOST_ROWS} more cells\n")


def _print_warnings(texts: Iterable[str]) -> None:
    for text in texts:
        print(f"Warning: {text}")
