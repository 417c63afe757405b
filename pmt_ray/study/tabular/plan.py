"""A tabular study's searches and trials, worked out on the driver."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pmt_ray.agents.tabular.catalogue import BUILT_IN
from pmt_ray.agents.tabular.own import OwnAgent, load_own_agent
from pmt_ray.errors import InputError
from pmt_ray.study.kinds import Study
from pmt_ray.study.tabular.agent_entry import AgentEntry
from pmt_ray.study.tabular.cell import Cell
from pmt_ray.study.tabular.search import Search

MOST_TRIALS = 5000


@dataclass(frozen=True)
class Plan:
    study: Study[Cell]
    searches: list[Search]

    @cached_property
    def trials(self) -> list[tuple[int, dict[str, Any]]]:
        """Each is the number of a search, and a point of its grid."""
        return [(number, settings) for number, search in enumerate(self.searches) for settings in search.agent.grid]


def plan_study(study: Study[Cell]) -> Plan:
    """Cells that differ only in `steps` share their searches."""
    searches: dict[tuple[Any, ...], Search] = {}
    own: dict[str, OwnAgent | None] = {}
    for cell in study.cells:
        for entry in cell.agents:
            if repr(entry) not in own:
                own[repr(entry)] = _own_agent(study, cell, entry)
            rest = (cell.seed, cell.seeds, cell.tuning_seeds, cell.scheduler)
            new = Search(cell.env, entry, own[repr(entry)], *rest)
            search = searches.get(key := (cell.env, entry.name, *rest), new)
            if search.agent != entry:
                raise InputError(
                    f"include: {entry.name} has two grids in one world. "
                    f"Give one a name of its own, as in other: {{algorithm: {entry.algorithm}}}."
                )
            searches[key] = search.with_horizon(cell.steps)
    if (count := sum(len(search.agent.grid) for search in searches.values())) > MOST_TRIALS:
        raise InputError(f"The study has {count:,} trials, and the limit is {MOST_TRIALS:,}. Shorten a grid, or env.")
    return Plan(study, list(searches.values()))


def _own_agent(study: Study[Cell], cell: Cell, entry: AgentEntry) -> OwnAgent | None:
    if entry.algorithm in BUILT_IN:
        return None
    try:
        agent = load_own_agent(entry.algorithm, study.folder)
        for settings in entry.grid:
            agent.try_out(settings, cell.env.num_observations)
    except InputError as error:
        raise InputError(f"agents: {error}") from error
    return agent
