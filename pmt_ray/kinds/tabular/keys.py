"""The keys of a tabular study. A cell is a world and a number of steps, for all of its agents."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from pmt_ray.agents.tabular.catalogue import RHO_LEARNERS
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.keys import Key, Keys, Seed
from pmt_ray.kinds.tabular.agent_entry import BAD_NAME, WRITTEN_AGENTS, agent_entries
from pmt_ray.study.agents import AgentEntry
from pmt_ray.study.sweep import expand
from pmt_ray.values import one_of, whole

MOST_STEPS = 10**7
MOST_OBSERVATIONS = 100_000
# ρ-learning keeps a dense matrix over the states, and PSRL solves a whole world thousands of times.
MOST_OBSERVATIONS_TO_SOLVE = 5000
LARGEST_ROOM = 100
LARGEST_PASSIVE_ROOM = 30  # ρ* takes powers of a dense matrix over its sites
_MOST_BYTES = 4 * 10**9


def _scheduler(value: Any) -> str:
    return "none" if value is None else one_of("none", "asha")(value)


class TabularCell(Keys, frozen=True):
    first_keys = "kind env agents steps seed seeds tuning_seeds scheduler"

    kind: Annotated[str, Key("The kind of study. A file must give it", ["tabular"])] = "tabular"
    env: Annotated[GridSpec, Key("A grid world, or a list of them. A list inside a world gives a world for each value")]
    agents: Annotated[
        list[AgentEntry],
        Key(
            "The learners: a list of names, or a mapping from each name to its hyperparameters",
            agent_entries,
            WRITTEN_AGENTS,
            swept=False,
        ),
    ]
    steps: Annotated[int, Key("How many steps an agent learns for, up to 10⁷", whole(1, MOST_STEPS))] = 10_000
    seed: Seed = 0
    seeds: Annotated[
        int, Key("How many times the best hyperparameters are run for the results", whole(1, 10**4), swept=False)
    ] = 10
    tuning_seeds: Annotated[
        int, Key("How many times each candidate is run to choose the best. The results use other seeds", whole(1, 1000))
    ] = 5
    scheduler: Annotated[
        str,
        Key(
            "`none` runs every candidate to the end, and `asha` stops the poor ones early",
            _scheduler,
            Literal["none", "asha"],
        ),
    ] = "none"

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        states, largest = self.env.num_observations, LARGEST_PASSIVE_ROOM if self.env.tau else LARGEST_ROOM
        if self.env.size > largest:
            raise ValueError(f"env: size {self.env.size} is too large for {self.env.family}: the limit is {largest}.")
        for entry in self.agents:
            if taken := [key for key in entry.grid[0] if key in NOT_HYPERPARAMETERS]:
                raise ValueError(f"agents: {entry.name}: {taken[0]}: {BAD_NAME}")
            most = MOST_OBSERVATIONS_TO_SOLVE if entry.algorithm in (*RHO_LEARNERS, "psrl") else MOST_OBSERVATIONS
            if states > most:
                raise ValueError(
                    f"env: {states:,} states are too many for {entry.name}: the limit is {most:,}. Lower size or rooms."
                )
            # A trial's seeds advance together, so that it can report as it goes.
            each = 8 * states**2 if entry.algorithm in RHO_LEARNERS else 150 * states
            each += 12 * self.steps if entry.algorithm == "replay_q" else 0
            if each * self.tuning_seeds > _MOST_BYTES:
                raise ValueError(
                    f"tuning_seeds: a trial of {entry.name} would need over 4 GB. Give {_MOST_BYTES // each} or fewer."
                )
        return self


# The keys that all of a search's lives share.
SEARCH_KEYS = [key for key in TabularCell.declared() if key not in ("kind", "env", "agents", "steps")]
ENV_KEYS = tuple(GridSpec.declared())
MEASURES = ("reward_rate", "regret", "paper_regret")
# Every other column of the results is a hyperparameter. A report adds the last three of these.
NOT_HYPERPARAMETERS = (
    *("kind", "env", "steps", *SEARCH_KEYS, *ENV_KEYS, *MEASURES),
    *("cell", "search", "agent", "algorithm", "tuning_steps", "repeat", "optimal_rate", "chosen"),
    *("run", "world", "label"),
)


def cells_of(keys: Mapping[str, Any]) -> list[TabularCell]:
    return expand(keys, TabularCell)
