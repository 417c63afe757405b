"""The keys that describe a switching problem, in a study and as the arguments of `pmt/Switching-v0`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, StrictBool, create_model, model_validator

from pmt_ray.envs.schedules import RULES, VISIT_LENGTHS, Switching, parse_tau
from pmt_ray.envs.signals import REWARD, parse_signal
from pmt_ray.envs.task_entry import MOST_TASKS, TaskEntry, expanded
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.keys import Key, Keys
from pmt_ray.values import number, one_of, whole, within

_LONGEST_VISIT = 10**7
_STICKINESS = within(0, 1, "such as 0.25", without=1)


def _task_list(value: Any) -> list[Any]:
    entries = list(value) if isinstance(value, list | tuple) else [value]
    if value is None or not 1 <= len(entries) <= MOST_TASKS:
        raise ValueError(f"give from 1 to {MOST_TASKS:,} Gymnasium ids, such as [Hopper, Ant].")
    return entries


def _switching(value: Any) -> Switching:
    if isinstance(value, str):
        return one_of(*RULES)(value)
    rows = value.get("matrix") if isinstance(value, Mapping) and len(value) == 1 else None
    try:
        matrix = tuple(tuple(number(entry) for entry in row) for row in rows)  # type: ignore[union-attr]
    except TypeError:
        raise ValueError(f"give one of {', '.join(RULES)}, or {{matrix: [[0.9, 0.1], [0.5, 0.5]]}}.") from None
    from pmt_ray.envs.switching_matrix import check_matrix  # SciPy's graphs are slow to import.

    check_matrix(matrix)
    return matrix


_Matrix: Any = create_model("Matrix", __config__={"extra": "forbid"}, matrix=(list[list[float]], ...))


class SwitchingKeys(Keys, frozen=True):
    tasks: Annotated[
        list[TaskEntry],
        Key(
            "Gymnasium ids, or mappings with an `env`", _task_list, str | TaskEntry | list[str | TaskEntry], swept=False
        ),
        AfterValidator(expanded),
    ]
    reward: Annotated[
        str | None,
        Key("For Atari games: `clipped`, the default, or `raw`", ("clipped", "raw"), goes_with="tasks", dtype="string"),
    ] = None
    sticky: Annotated[
        float | None,
        Key("For Atari games: the chance that a frame repeats the last action", _STICKINESS, goes_with="tasks"),
    ] = None
    tau: Annotated[int, Key("τ, the steps in one visit to a task", whole(1, _LONGEST_VISIT))]
    switching: Annotated[Switching, Key("The order of visits", _switching, Literal[RULES] | _Matrix)] = "random"
    on_return: Annotated[
        str, Key("`reset` starts each visit afresh. `resume` goes on where the task was left", ("reset", "resume"))
    ] = "reset"
    observe_task: Annotated[StrictBool, Key("Adds a one-hot of the task's place in `tasks` to the observation")] = False
    visit_length: Annotated[
        str, Key("`fixed` at τ steps, or `geometric` with mean τ: any step may be a visit's last", VISIT_LENGTHS)
    ] = "fixed"
    signal: Annotated[
        str, Key("What a step pays: the `reward`, or with `info:KEY` that entry of its `info`", parse_signal)
    ] = REWARD

    @model_validator(mode="after")
    def _can_switch(self) -> Self:
        listed = len(self.tasks)
        if self.switching == "no_repeat" and self.size < 2:
            raise ValueError("switching: no_repeat needs two tasks or more. Add a task, or use random.")
        if not isinstance(self.switching, str) and len(self.switching) != listed:
            raise ValueError(
                f"switching: the matrix has {len(self.switching)} rows. Give one for each of {listed} tasks."
            )
        return self

    @property
    def size(self) -> int:
        """|Z|, the number of tasks in one trace."""
        return len(self.tasks)

    def task_labels(self) -> list[str]:
        """A distinct name for each task."""
        seen: Counter[str] = Counter()
        labels = []
        for task in self.tasks:
            seen[task.label] += 1
            labels.append(task.label if seen[task.label] == 1 else f"{task.label} #{seen[task.label]}")
        return labels


class TrainingKeys(SwitchingKeys, frozen=True):
    """Those of a problem to train on."""

    tau: Annotated[
        int,
        Key(
            "τ, the steps of each environment in one visit. `episode`, stored as 0, makes each episode a visit",
            partial(parse_tau, most=_LONGEST_VISIT),
            int | Literal["episode"],
        ),
    ]


def refuse_idle_atari_keys(cells: Iterable[SwitchingKeys], has_a_game: bool) -> None:
    if not has_a_game and any(cell.reward == "clipped" or cell.sticky for cell in cells):
        raise InputError("reward and sticky are settings of Atari games, and the study has none. Remove them.")


_CellT = TypeVar("_CellT", bound=SwitchingKeys)
_LONGEST_DIFFERENCE = 80


def told_apart(cells: list[_CellT]) -> list[_CellT]:
    """The cells, with a task renamed wherever different tasks share a label. Its name gains what sets it apart."""
    keys = [
        [
            (label, digest(task.model_dump(exclude={"name"})))
            for label, task in zip(c.task_labels(), c.tasks, strict=True)
        ]
        for c in cells
    ]
    namesakes: dict[str, dict[str, TaskEntry]] = defaultdict(dict)
    for cell, of_cell in zip(cells, keys, strict=True):
        for task, (label, content) in zip(cell.tasks, of_cell, strict=True):
            namesakes[label][content] = task
    named = {
        (label, content): task.model_copy(update={"name": label + difference})
        for label, tasks in namesakes.items()
        for (content, task), difference in zip(tasks.items(), _differences(list(tasks.values())), strict=True)
    }
    if len(named) == len(namesakes):
        return cells
    return [c.model_copy(update={"tasks": [named[key] for key in of]}) for c, of in zip(cells, keys, strict=True)]


def _differences(tasks: list[TaskEntry]) -> list[str]:
    """What to add to each task's label: its difference, such as " (mass=2)", or a number if that is not short."""
    if len(tasks) == 1:
        return [""]
    each = [[task.env, *task.settings] for task in tasks]
    shared = set.intersection(*map(set, each))
    texts = [", ".join(part for part in parts if part not in shared) or "default" for parts in each]
    if len(set(texts)) < len(texts) or max(map(len, texts)) > _LONGEST_DIFFERENCE:
        texts = [f"version {number + 1}" for number in range(len(tasks))]
    return [f" ({text})" for text in texts]
