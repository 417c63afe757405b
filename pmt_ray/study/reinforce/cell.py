"""One cell of a reinforce study: a single value for every key. docs/reinforce.md describes the keys."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, PlainValidator, model_validator

from pmt_ray.agents.reinforce.settings import BASELINES, PPO_BATCH, Course, Settings
from pmt_ray.envs.cube_tasks import EVERY_EPISODE, LARGEST_SIZE, check_tasks, count_goals
from pmt_ray.envs.schedules import RULES
from pmt_ray.errors import InputError
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.sweep import expand
from pmt_ray.values import number, one_of, positive, whole

MOST_STEPS = 10**7
_USUAL_STEPS = 10_000
# The winners of studies/figure3_search.yaml and figure3_ppo_search.yaml. A learner ignores the keys that it lacks.
_REINFORCE = {"lr": 0.01, "discount": 0.0, "baseline": "none", "entropy": 0.0}
DEFAULTS: dict[str, dict[str, Any]] = {
    "reinforce": _REINFORCE,
    "replay": _REINFORCE | {"replays": 4, "reservoir": 100},
    "ppo": {"lr": 0.001, "discount": 0.0, "entropy": 0.0},
}
HYPERPARAMETERS = tuple(DEFAULTS["replay"])


def _tau(value: Any) -> int:
    try:
        return EVERY_EPISODE if str(value).lower() == "episode" else whole(1, MOST_STEPS)(value)
    except ValueError as error:
        raise ValueError(f"{error} To switch after every episode, write episode.") from None


def _up_to(most: float, parse: Callable[[Any], float] = number) -> BeforeValidator:
    def check(value: Any) -> float:
        if not 0 <= (parsed := parse(value)) <= most:
            raise ValueError(f"{parsed:g} is not allowed. Give a number between 0 and {most:g}.")
        return parsed

    return BeforeValidator(check)


class Cell(BaseModel, frozen=True):
    kind: Annotated[str, PlainValidator(one_of("reinforce"))] = "reinforce"
    learner: Annotated[str, PlainValidator(one_of(*DEFAULTS))] = "reinforce"
    size: Annotated[int, PlainValidator(whole(2, LARGEST_SIZE))] = 10
    episode_cap: Annotated[int, PlainValidator(whole(1, 1000))] = 100
    switching: Annotated[str, PlainValidator(one_of(*RULES))] = "random"
    num_tasks: Annotated[int, PlainValidator(whole(1, LARGEST_SIZE**3))]
    tau: Annotated[int, PlainValidator(_tau)]
    steps: Annotated[int, BeforeValidator(whole(1, MOST_STEPS))] | None = None
    steps_per_task: Annotated[int, BeforeValidator(whole(1, MOST_STEPS))] | None = None
    lr: Annotated[float, _up_to(1, positive)] | None = None
    discount: Annotated[float, _up_to(1)] | None = None
    baseline: Annotated[str, BeforeValidator(one_of(*BASELINES))] | None = None
    entropy: Annotated[float, _up_to(10)] | None = None
    replays: Annotated[int, BeforeValidator(whole(1, 100))] | None = None
    reservoir: Annotated[int, BeforeValidator(whole(1, 10**5))] | None = None
    tracked_tasks: Annotated[int, PlainValidator(whole(0, 1000))] = 30
    seed: Annotated[int, PlainValidator(whole(0, 2**63 - 1))] = 0
    seeds: Annotated[int, PlainValidator(whole(1, 10**4))] = 10

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_tasks(self.size, self.num_tasks, self.switching)
        if self.steps and self.steps_per_task:
            raise ValueError("steps and steps_per_task are both given. Remove one, or set it to null.")
        if (steps := self.course.steps) > MOST_STEPS:
            raise ValueError(
                f"steps_per_task: {self.num_tasks:,} tasks make {steps:,} steps, and the limit is {MOST_STEPS:,}. "
                "Lower it, or num_tasks."
            )
        if self.learner == "ppo" and steps < PPO_BATCH:
            raise ValueError(f"steps: ppo first learns after {PPO_BATCH} steps, and has only {steps}. Give it more.")
        return self

    @property
    def goals(self) -> int:
        return count_goals(self.size, self.num_tasks)

    @property
    def course(self) -> Course:
        steps = self.steps_per_task * self.goals if self.steps_per_task else self.steps or _USUAL_STEPS
        return Course(steps, self.tau, self.episode_cap)

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """Those that the learner has."""
        given = {key: getattr(self, key) for key in DEFAULTS[self.learner]}
        return DEFAULTS[self.learner] | {key: value for key, value in given.items() if value is not None}

    @property
    def settings(self) -> Settings:
        values = self.hyperparameters
        return Settings(**values | {"baseline": BASELINES.index(values.get("baseline", "none"))})

    def columns(self) -> dict[str, Any]:
        """The keys as plain values, for results.parquet and a Tune trial's config. Ignored keys are None."""
        given = {key: getattr(self, key) for key in type(self).model_fields}
        return given | dict.fromkeys(HYPERPARAMETERS) | self.hyperparameters | {"steps": self.course.steps}


def cells_of(keys: Mapping[str, Any]) -> list[Cell]:
    cells = expand(keys, Cell, identity=lambda cell: tuple(cell.columns().values()))
    _refuse_idle_keys(cells)
    refuse_over(sum(cell.seeds * cell.course.steps for cell in cells), 10**10, "training steps", "steps or seeds")
    refuse_over(sum(cell.seeds for cell in cells), 10**6, "rows of results", "seeds")
    refuse_over(sum(min(cell.tracked_tasks, cell.goals) for cell in cells), 10**5, "tracked tasks", "tracked_tasks")
    return cells


def _refuse_idle_keys(cells: list[Cell]) -> None:
    """A key that every cell ignores would silently not give what was asked."""
    for key in HYPERPARAMETERS:
        users = [learner for learner, defaults in DEFAULTS.items() if key in defaults]
        if any(getattr(cell, key) is not None for cell in cells) and not any(cell.learner in users for cell in cells):
            raise InputError(f"{key}: no learner of this study has it. Remove it, or set learner: {users[-1]}.")
