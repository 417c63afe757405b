"""What the commands print on standard output."""

import pandas as pd

from pmt_ray.policies.protocol import Agent
from pmt_ray.report.cost import print_cost
from pmt_ray.report.mixing.causes import causes
from pmt_ray.report.mixing.cautions import cautions
from pmt_ray.report.mixing.fits import all_fits, fits_table
from pmt_ray.report.mixing.overview import Overview, settings_table, with_absolute_error
from pmt_ray.report.mixing.predictions import ASSUMPTION, Predictions
from pmt_ray.report.numbers import figure, with_spread
from pmt_ray.report.text_table import print_table, print_warnings
from pmt_ray.rollout.evaluation import Evaluation
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.mixing.forecast import forecast
from pmt_ray.study.mixing.plan import Plan
from pmt_ray.study.stored_run import Run


def print_run(run: Run) -> None:
    overview = Overview([run])
    print_table(overview.results_table(in_full=False))
    if (fits := fits_table(all_fits(overview))).rows:
        print_table(fits, "fits")
    for cause in causes(overview):
        print(cause)
    print_warnings(cautions(overview))


def print_plan(plan: Plan, folder: Folder, workers: int) -> None:
    cost = forecast(plan, Store(folder), workers)
    cells = with_absolute_error(pd.DataFrame(planned.columns() for planned in plan.cells))
    steps = [f"{planned.cell.visits_per_repeat * planned.cell.tau:,}" for planned in plan.cells]
    print_table(settings_table(cells, {"steps for a seed": steps}))
    print_warnings(dict.fromkeys(text for _, agent in plan.agents.values() for text in agent.warnings))
    print_cost(cost, f"{len(cells):,}", cells["seeds"].sum(), folder, workers, "like this machine's cores")
    if budgets := sum(planned.cell.budget * planned.cell.seeds for planned in plan.cells if planned.cell.grows):
        print(f"That is the first round. To meet their precision, pools may grow to {budgets:,} steps in all.")


def print_predictions(predictions: Predictions) -> None:
    print(f"Extrapolation to τ = {predictions.tau:,}. Nothing was simulated at this τ.")
    print_table(predictions.table(), "predictions")
    print(ASSUMPTION)
    print_warnings(predictions.notes)


def print_evaluation(agent: Agent, evaluation: Evaluation) -> None:
    print(f"{agent.source} on {agent.task.spec.id}" + (f" (trained on {agent.trained_on})" if agent.trained_on else ""))
    print(f"Return:      {with_spread(evaluation.mean_return, evaluation.std_return)}")
    print(f"Episodes:    {evaluation.episodes:,}")
    print(f"Reward rate: {figure(evaluation.reward_rate)} a step")
    print(f"Speed:       {evaluation.steps_per_second:,.0f} steps/s")
    print_warnings(evaluation.notes)
