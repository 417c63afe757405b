"""What the commands print for a tabular study."""

from pmt_ray.report.cost import print_cost
from pmt_ray.report.tabular.summary import Summary
from pmt_ray.report.tabular.tables import regret_table
from pmt_ray.report.text_table import TextTable, print_table, print_warnings
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run
from pmt_ray.study.tabular.forecast import forecast
from pmt_ray.study.tabular.plan import Plan


def print_run(run: Run) -> None:
    summary = Summary([run])
    print("Regret, with its 95% interval. * marks the lowest of a row, and any that cannot be told from it.")
    print_table(regret_table(summary, "regret"), "rows")
    print_warnings(summary.cautions())


def print_plan(plan: Plan, folder: Folder, workers: int) -> None:
    cost = forecast(plan, folder, workers)
    rows = [
        [search.columns()["env"], search.agent.name, f"{len(search.agent.grid):,}", f"{search.steps:,}"]
        for search in plan.searches
    ]
    print_table(TextTable(["world", "agent", "trials", "steps for a seed"], rows), "searches")
    results = sum(search.seeds * len(search.horizons) for search in plan.searches)
    print_cost(cost, f"{len(plan.trials):,} trials", results, folder, workers)
    if any(search.own for search in plan.searches):
        print("That takes a step of your own agent to cost 10 µs.")
