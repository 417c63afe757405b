"""The keys of a learner study. They hold all of its agents, each of which gets a cell of its own in the plan."""

import json
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import model_validator

from pmt_ray.agents.learners.catalogue import known_algorithm
from pmt_ray.envs.schedules import switching_as_text
from pmt_ray.envs.switching_keys import TrainingKeys, told_apart
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest, generator
from pmt_ray.keys import Key, Seed
from pmt_ray.storage import as_json
from pmt_ray.study.agents import AgentEntry, entries_of, is_own
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.measured_keys import MeasuredKeys
from pmt_ray.study.sweep import expand, grid
from pmt_ray.values import whole

MOST_TRIALS = 5000
SCORES = ("reward_rate", "episode_return")
_SETTINGS = "{learning_rate: [1e-4, 3e-4]}"
_EXAMPLE = f"agents: {{ppo: {_SETTINGS}, mine: {{algorithm: python:my_agent:Agent}}}}"
_ACTIONS = "Whether an evaluated policy takes its `greedy` action or a `sampled` one. The default is its library's"
_WRITTEN_AGENT = str | dict[str, dict[str, Any] | bool | None]


def _agents(given: Any) -> list[AgentEntry]:
    return entries_of(given, _agent, _EXAMPLE, _SETTINGS)


def _agent(name: str, keys: dict[str, Any]) -> AgentEntry:
    algorithm = keys.pop("algorithm", name)
    algorithm = algorithm if is_own(algorithm) else known_algorithm(algorithm)
    settings = {key: _setting(key, value) for key, value in keys.items()}
    return AgentEntry(name, algorithm, list(grid(settings)))


def _setting(key: Any, value: Any) -> Any:
    """In JSON's types, because it names stored trials and becomes a column."""
    if not isinstance(key, str) or not key.isidentifier():
        raise ValueError(f"{key!r} cannot name a setting. Give the name of a keyword argument.")
    try:
        value = json.loads(as_json(list(value) if isinstance(value, range) else value))
    except TypeError:
        raise ValueError(
            f"{key}: {reprlib.repr(value)} cannot be stored with the results. For a class, a function or any other "
            "object, write python:MODULE:NAME."
        ) from None
    if not isinstance(value, list):
        return value
    if key == "train_freq" and value[1:] in (["step"], ["episode"]):
        return [value]
    if len(set(map(repr, value))) < len(value):
        raise ValueError(f"{key}: a list is searched, and this one has a value twice. For one list, write [{value}].")
    return value


class LearnerCell(TrainingKeys, MeasuredKeys, frozen=True):
    first_keys = """kind tasks agents reward sticky tau num_tasks switching on_return observe_task steps checkpoints
        evaluation_steps actions judged_by rel_error epsilon seed seeds tuning_seeds"""

    kind: Annotated[str, Key("The kind of study. A file must give it", ["learner"])] = "learner"
    agents: Annotated[
        list[AgentEntry],
        Key(
            "The learners: a list of names, or a mapping from each name to its settings",
            _agents,
            _WRITTEN_AGENT | list[_WRITTEN_AGENT],
            swept=False,
        ),
    ]
    steps: Annotated[
        int, Key("The number of training steps, summed over an agent's parallel environments", whole(1, 10**8))
    ] = 100_000
    checkpoints: Annotated[
        int | None,
        Key(
            "How many times training pauses to evaluate the policy and save its progress. The default is 20, or fewer "
            "in a short training",
            whole(1, 1000),
        ),
    ] = None
    evaluation_steps: Annotated[
        int | None,
        Key(
            "How many steps each task is evaluated for at a checkpoint. The default grows with `steps`", whole(1, 10**7)
        ),
    ] = None
    actions: Annotated[
        str | None,
        Key(_ACTIONS, ("greedy", "sampled"), goes_with="algorithm", dtype="string"),
    ] = None
    judged_by: Annotated[
        str | None,
        Key(
            "The score that agents are compared by. The default is `reward_rate`, or `episode_return` where every "
            "step pays the same",
            SCORES,
            dtype="string",
        ),
    ] = None
    seed: Seed = 0
    seeds: Annotated[
        int, Key("How many times each agent is trained for the results", whole(1, MOST_TRIALS), swept=False)
    ] = 5
    tuning_seeds: Annotated[
        int,
        Key("Where a setting is a list, how many times each candidate is trained to choose the best", whole(1, 1000)),
    ] = 3

    @model_validator(mode="after")
    def _can_be_learned(self) -> Self:
        if any(task.policy for task in self.tasks):
            raise ValueError("tasks: a learner brings its own policy. Remove policy from the tasks.")
        return self

    def columns(self) -> dict[str, Any]:
        columns = super().columns()
        del columns["agents"]
        named = {"tasks": ", ".join(self.task_labels()), "switching": switching_as_text(self.switching)}
        return columns | named | {"num_tasks": self.size}

    def count_trials(self, agent: AgentEntry) -> int:
        return self.seeds + (len(agent.grid) * self.tuning_seeds if len(agent.grid) > 1 else 0)


def seeds_of(seed: int, repeat: int) -> list[int]:
    """The learner's and the schedule's. They are the same in every cell, so that cells can be compared seed by seed."""
    return generator(seed, "learner", repeat).integers(2**30, size=2).tolist()


def cells_of(keys: Mapping[str, Any]) -> list[LearnerCell]:
    cells = told_apart(expand(keys, LearnerCell, lambda cell: digest(cell.model_dump())))
    if any(cell.visit_length == "geometric" for cell in cells) and not any(cell.tau for cell in cells):
        raise InputError(
            "visit_length: geometric has no effect under tau: episode, where a visit lasts as long as its episode. "
            "Add a number of steps to tau, or remove visit_length."
        )
    trials = [(cell, sum(map(cell.count_trials, cell.agents))) for cell in cells]
    refuse_over(sum(count for _, count in trials), MOST_TRIALS, "trials", "seeds, or shorten a list")
    refuse_over(sum(count * cell.steps for cell, count in trials), 10**10, "training steps", "steps or seeds")
    rows = sum(count * cell.size * (cell.checkpoints or 20) for cell, count in trials)
    refuse_over(rows, 10**7, "evaluations of a task", "checkpoints or seeds")
    return cells
