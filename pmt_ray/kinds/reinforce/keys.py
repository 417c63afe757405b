"""The keys of a reinforce study, and the checks on how they fit together."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from pmt_ray.agents.reinforce.settings import BASELINES, PPO_BATCH, Course, Settings
from pmt_ray.envs.cube_tasks import LARGEST_SIZE, check_tasks, count_goals
from pmt_ray.envs.schedules import RULES, parse_tau
from pmt_ray.errors import InputError
from pmt_ray.keys import Key, Keys, Seed
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.sweep import expand
from pmt_ray.values import chance, whole, within

MOST_STEPS = 10**7
_USUAL_STEPS = 10_000
LEARNERS = ("reinforce", "replay", "ppo")
_tau = partial(parse_tau, most=MOST_STEPS)
_STEP_SIZE, _BONUS = within(0, 1, "such as 0.01", without=0), within(0, 10, "such as 0.01")


def _hyperparameter(meaning: str, check: Any, dtype: str | None = None, **defaults: Any) -> Key:
    """A key with a default for each learner that has it. Those won figure3_search.yaml and figure3_ppo_search.yaml."""
    return Key(meaning, check, goes_with="learner", only_for=defaults, dtype=dtype)


class ReinforceCell(Keys, frozen=True):
    first_keys = """kind learner size episode_cap switching num_tasks tau steps steps_per_task lr discount baseline
        entropy replays reservoir tracked_tasks seed seeds"""

    kind: Annotated[str, Key("The kind of study. A file must give it", ["reinforce"])] = "reinforce"
    learner: Annotated[
        str,
        Key("The algorithm: `reinforce`, `replay` (REINFORCE that also learns from past episodes) or `ppo`", LEARNERS),
    ] = "reinforce"
    size: Annotated[int, Key("The number of sites along an edge of the cube, from 2 to 20", whole(2, LARGEST_SIZE))] = (
        10
    )
    episode_cap: Annotated[int, Key("The most steps in an episode, up to 1,000", whole(1, 1000))] = 100
    switching: Annotated[
        str, Key("The order in which tasks are visited. It takes any named rule of a mixing study", RULES)
    ] = "random"
    num_tasks: Annotated[int, Key("|Z|, the number of tasks, up to `size`³", whole(1, LARGEST_SIZE**3))]
    tau: Annotated[
        int,
        Key(
            "τ, the steps in one visit to a task. `episode` switches after every episode, and is stored as 0",
            _tau,
            int | Literal["episode"],
        ),
    ]
    steps: Annotated[
        int | None, Key("The number of training steps in all, up to 10⁷. The default is 10,000", whole(1, MOST_STEPS))
    ] = None
    steps_per_task: Annotated[
        int | None,
        Key(
            "Give it in place of `steps` to train for this many steps times the number of goals",
            whole(1, MOST_STEPS),
            dtype="Int64",
        ),
    ] = None
    lr: Annotated[
        float | None, _hyperparameter("The learning rate of Adam", _STEP_SIZE, reinforce=0.01, replay=0.01, ppo=0.001)
    ] = None
    discount: Annotated[
        float | None,
        _hyperparameter("The discount factor γ of the returns", chance, reinforce=0.0, replay=0.0, ppo=0.0),
    ] = None
    baseline: Annotated[
        str | None,
        _hyperparameter(
            "How returns are centred before an update: `none`, `mean` or `standardize`",
            BASELINES,
            "string",
            reinforce="none",
            replay="none",
        ),
    ] = None
    entropy: Annotated[
        float | None, _hyperparameter("The weight of the entropy bonus", _BONUS, reinforce=0.0, replay=0.0, ppo=0.0)
    ] = None
    replays: Annotated[
        int | None,
        _hyperparameter("How many past episodes each update replays, up to 100", whole(1, 100), "Int64", replay=4),
    ] = None
    reservoir: Annotated[
        int | None,
        _hyperparameter(
            "How many past episodes are kept for replay, up to 100,000", whole(1, 10**5), "Int64", replay=100
        ),
    ] = None
    tracked_tasks: Annotated[
        int, Key("How many tasks the report's heat map follows, from 0 to 1,000", whole(0, 1000))
    ] = 30
    seed: Seed = 0
    seeds: Annotated[int, Key("How many times each learner is trained, up to 10,000", whole(1, 10**4), swept=False)] = (
        10
    )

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
        given = {name: getattr(self, name) for name in HYPERPARAMETERS if self.heeds(name)}
        return {name: HYPERPARAMETERS[name][self.learner] if value is None else value for name, value in given.items()}

    @property
    def settings(self) -> Settings:
        values = self.hyperparameters
        return Settings(**values | {"baseline": BASELINES.index(values.get("baseline", "none"))})

    def columns(self) -> dict[str, Any]:
        return super().columns() | self.hyperparameters | {"steps": self.course.steps}


# For each, its default by learner.
HYPERPARAMETERS: dict[str, Any] = {
    name: key.only_for for name, key in ReinforceCell.declared().items() if key.goes_with == "learner"
}


def cells_of(keys: Mapping[str, Any]) -> list[ReinforceCell]:
    cells = expand(keys, ReinforceCell, identity=lambda cell: tuple(cell.columns().values()))
    _refuse_idle_keys(cells)
    refuse_over(sum(cell.seeds * cell.course.steps for cell in cells), 10**10, "training steps", "steps or seeds")
    refuse_over(sum(cell.seeds for cell in cells), 10**6, "rows of results", "seeds")
    refuse_over(sum(min(cell.tracked_tasks, cell.goals) for cell in cells), 10**5, "tracked tasks", "tracked_tasks")
    return cells


def _refuse_idle_keys(cells: list[ReinforceCell]) -> None:
    """A key that every cell ignores would silently not give what was asked."""
    for key, users in HYPERPARAMETERS.items():
        if any(getattr(cell, key) is not None for cell in cells) and not any(cell.learner in users for cell in cells):
            raise InputError(f"{key}: no learner of this study has it. Remove it, or set learner: {list(users)[-1]}.")
