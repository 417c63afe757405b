"""What a plan will cost, roughly, from step times measured on a 2 GHz core."""

from typing import Any

from pmt_ray.agents.tabular.catalogue import RHO_LEARNERS
from pmt_ray.storage import Folder
from pmt_ray.study.cost import START_SECONDS, Forecast
from pmt_ray.study.tabular.plan import Plan
from pmt_ray.study.tabular.search import Search

_TUNE_SECONDS_FOR_A_TRIAL = 0.15
_BYTES_FOR_A_TRIAL, _BYTES_FOR_A_LIFE = 45_000, 6000


def forecast(plan: Plan, folder: Folder, workers: int) -> Forecast:
    """As if ASHA stopped nothing."""
    stored = {f"cells/{name}" for name in folder.entries("cells")}
    steps, left, seconds = 0, 0, 0.0
    for search in plan.searches:
        grid = search.agent.grid
        untried = [settings for settings in grid if search.trial_path(settings) not in stored]
        # Which of the grid will be reported is not known yet, unless its lives are there.
        lived = max(sum(search.life_path(each, repeat) in stored for repeat in range(search.seeds)) for each in grid)
        lives = untried * search.tuning_seeds + grid[-1:] * (search.seeds - lived)
        steps += search.steps * (len(grid) * search.tuning_seeds + search.seeds)
        left += search.steps * len(lives)
        seconds += sum(search.steps * _microseconds_a_step(search, settings) / 1e6 for settings in lives)
    trials, reported = len(plan.trials) + len(plan.searches), sum(search.seeds for search in plan.searches)
    seconds = START_SECONDS + trials * _TUNE_SECONDS_FOR_A_TRIAL + seconds / min(workers, len(plan.trials))
    return Forecast(steps, left, trials * _BYTES_FOR_A_TRIAL + reported * _BYTES_FOR_A_LIFE, seconds)


def _microseconds_a_step(search: Search, settings: dict[str, Any]) -> float:
    states = search.env.num_observations
    if search.own:
        return 10
    if search.agent.algorithm in RHO_LEARNERS:
        return 3 + 0.2 * settings.get("batch", 0) + states**2 / 8000
    return states**1.7 / 500 if search.agent.algorithm == "psrl" else 0.15 + 0.06 * settings.get("batch", 0)
