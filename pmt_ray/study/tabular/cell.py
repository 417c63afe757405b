"""One cell of a tabular study: a world and a number of steps, for all of its agents. See docs/tabular.md."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, PlainValidator, model_validator

from pmt_ray.agents.tabular.catalogue import RHO_LEARNERS
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.study.sweep import expand
from pmt_ray.study.tabular.agent_entry import AgentEntry, agent_entries
from pmt_ray.values import one_of, whole

MOST_STEPS = 10**7
MOST_OBSERVATIONS = 100_000
# ρ-learning keeps a dense matrix over the states, and PSRL solves a whole world thousands of times.
MOST_OBSERVATIONS_TO_SOLVE = 5000
LARGEST_ROOM = 100
LARGEST_PASSIVE_ROOM = 30  # ρ* takes powers of a dense matrix over its cells
_MOST_BYTES = 4 * 10**9


def _scheduler(value: Any) -> str:
    return "none" if value is None else one_of("none", "asha")(value)


class Cell(BaseModel, frozen=True):
    kind: Annotated[str, PlainValidator(one_of("tabular"))] = "tabular"
    env: GridSpec
    agents: Annotated[list[AgentEntry], PlainValidator(agent_entries)]
    steps: Annotated[int, PlainValidator(whole(1, MOST_STEPS))] = 10_000
    seed: Annotated[int, PlainValidator(whole(0, 2**63 - 1))] = 0
    seeds: Annotated[int, PlainValidator(whole(1, 10**4))] = 10
    tuning_seeds: Annotated[int, PlainValidator(whole(1, 1000))] = 5
    scheduler: Annotated[str, PlainValidator(_scheduler)] = "none"

    @model_validator(mode="after")
    def _small_enough(self) -> Self:
        states, largest = self.env.num_observations, LARGEST_PASSIVE_ROOM if self.env.tau else LARGEST_ROOM
        if self.env.size > largest:
            raise ValueError(f"env: size {self.env.size} is too large for {self.env.family}: the limit is {largest}.")
        for entry in self.agents:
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


def cells_of(keys: Mapping[str, Any]) -> list[Cell]:
    return expand(keys, Cell, unswept=["agents"])
