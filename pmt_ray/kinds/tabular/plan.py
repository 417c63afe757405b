"""A tabular study's plan: its searches and trials, and what they will cost on a 2 GHz core."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pmt_ray.agents.tabular.catalogue import BUILT_IN, RHO_LEARNERS
from pmt_ray.agents.tabular.own import OwnAgent, load_own_agent
from pmt_ray.errors import InputError
from pmt_ray.kinds.tabular.keys import SEARCH_KEYS, TabularCell
from pmt_ray.kinds.tabular.search import Search
from pmt_ray.storage import Folder
from pmt_ray.study.agents import AgentEntry
from pmt_ray.study.cache import stored_paths
from pmt_ray.study.cost import START_SECONDS, TUNE_SECONDS_FOR_A_TRIAL, Forecast
from pmt_ray.study.file import Study

MOST_TRIALS = 5000
_BYTES_FOR_A_TRIAL, _BYTES_FOR_A_LIFE = 45_000, 6000


@dataclass(frozen=True)
class Plan:
    study: Study[TabularCell]
    searches: list[Search]

    @cached_property
    def trials(self) -> list[tuple[int, dict[str, Any]]]:
        """For each trial, the number of its search and its settings."""
        return [(number, settings) for number, search in enumerate(self.searches) for settings in search.agent.grid]


def plan_study(study: Study[TabularCell]) -> Plan:
    """A search for each agent in each world. Cells that differ only in `steps` share their searches."""
    searches: dict[tuple[Any, ...], Search] = {}
    own: dict[str, OwnAgent | None] = {}
    for cell in study.cells:
        for entry in cell.agents:
            if repr(entry) not in own:
                own[repr(entry)] = _own_agent(study, cell, entry)
            key = (cell.env, entry.name, *(getattr(cell, name) for name in SEARCH_KEYS))
            search = searches.get(key, Search(cell, entry, own[repr(entry)]))
            if search.agent != entry:
                raise InputError(
                    f"include: {entry.name} has two grids in one world. "
                    f"Give one a name of its own, as in other: {{algorithm: {entry.algorithm}}}."
                )
            searches[key] = replace(search, horizons=tuple(sorted({*search.horizons, cell.steps})))
    if (count := sum(len(search.agent.grid) for search in searches.values())) > MOST_TRIALS:
        raise InputError(f"The study has {count:,} trials, and the limit is {MOST_TRIALS:,}. Shorten a grid, or env.")
    return Plan(study, list(searches.values()))


def _own_agent(study: Study[TabularCell], cell: TabularCell, entry: AgentEntry) -> OwnAgent | None:
    if entry.algorithm in BUILT_IN:
        return None
    try:
        agent = load_own_agent(entry.algorithm, study.folder)
        for settings in entry.grid:
            agent.try_out(settings, cell.env.num_observations)
    except InputError as error:
        raise InputError(f"agents: {error}") from error
    return agent


def forecast(plan: Plan, folder: Folder, workers: int) -> Forecast:
    """What the study will cost, if ASHA stops no trial early."""
    stored = stored_paths(folder)
    steps, left, seconds = 0, 0, 0.0
    for search in plan.searches:
        grid = search.agent.grid
        untried = [settings for settings in grid if search.trial_path(settings) not in stored]
        # Which of the grid will be reported is not known yet, unless its lives are there.
        lived = max(
            sum(search.life_path(each, repeat) in stored for repeat in range(search.cell.seeds)) for each in grid
        )
        lives = untried * search.cell.tuning_seeds + grid[-1:] * (search.cell.seeds - lived)
        steps += search.steps * (len(grid) * search.cell.tuning_seeds + search.cell.seeds)
        left += search.steps * len(lives)
        seconds += sum(search.steps * _microseconds_a_step(search, settings) / 1e6 for settings in lives)
    trials, reported = len(plan.trials) + len(plan.searches), sum(search.cell.seeds for search in plan.searches)
    seconds = START_SECONDS + trials * TUNE_SECONDS_FOR_A_TRIAL + seconds / min(workers, len(plan.trials))
    return Forecast(steps, left, trials * _BYTES_FOR_A_TRIAL + reported * _BYTES_FOR_A_LIFE, seconds)


def _microseconds_a_step(search: Search, settings: dict[str, Any]) -> float:
    states = search.cell.env.num_observations
    if search.own:
        return 10
    if search.agent.algorithm in RHO_LEARNERS:
        return 3 + 0.2 * settings.get("batch", 0) + states**2 / 8000
    return states**1.7 / 500 if search.agent.algorithm == "psrl" else 0.15 + 0.06 * settings.get("batch", 0)
