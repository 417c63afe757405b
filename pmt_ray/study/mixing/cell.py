"""One cell of a mixing study: a single value for every key. docs/study-file.md describes the keys."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, PlainValidator, StrictBool, model_validator

from pmt_ray.envs.schedules import RULES, Switching, switching_as_text
from pmt_ray.envs.switching_matrix import check_matrix
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.visit_pool import MOST_POOL_STEPS, USUAL_POOL
from pmt_ray.study.cost import refuse_over
from pmt_ray.study.mixing.columns import KEYS_OF_METHOD
from pmt_ray.study.mixing.task_entry import MOST_TASKS, Source, TaskEntry, task_list
from pmt_ray.study.sweep import expand
from pmt_ray.values import number, one_of, positive, whole

_count_of_starts = whole(1, 10**6, "Write starts: all to use every step.")


def _starts(value: Any) -> int | str:
    try:
        return "all" if str(value).lower() == "all" else _count_of_starts(value)
    except ValueError as error:
        raise ValueError(f"{error} It takes a count, or all.") from None


def _relative_error(value: Any) -> float:
    if (share := positive(value)) > 1:
        raise ValueError(f"{share:g} is over 100%. Write a share, such as 0.1 for 10%, or give an absolute epsilon.")
    return share


def _precision(value: Any) -> float | None:
    if value is None:
        return None
    if not 0.005 <= (share := number(value)) <= 1:
        raise ValueError(f"{share:g} is not allowed. Give a share from 0.005 to 1, such as 0.05 for ±5%.")
    return share


def _probability(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= (chance := number(value)) < 1:
        raise ValueError(f"{value} is not allowed. Give a probability of 0 or more and under 1, such as 0.25.")
    return chance


def _switching(value: Any) -> Switching:
    if isinstance(value, str):
        return one_of(*RULES)(value)
    rows = value.get("matrix") if isinstance(value, Mapping) and len(value) == 1 else None
    try:
        matrix = tuple(tuple(number(entry) for entry in row) for row in rows)  # type: ignore[union-attr]
    except TypeError:
        raise ValueError(f"give one of {', '.join(RULES)}, or {{matrix: [[0.9, 0.1], [0.5, 0.5]]}}.") from None
    check_matrix(matrix)
    return matrix


class Cell(BaseModel, frozen=True):
    kind: Annotated[str, PlainValidator(one_of("mixing"))] = "mixing"
    tasks: Annotated[list[TaskEntry], BeforeValidator(task_list)]
    policy: Source = "bundled"
    zoo_dir: Path | None = None
    trust: StrictBool = False
    actions: Annotated[str, BeforeValidator(one_of("greedy", "sampled"))] | None = None
    device: Annotated[str, PlainValidator(one_of("cpu", "cuda"))] = "cpu"
    reward: Annotated[str, BeforeValidator(one_of("clipped", "raw"))] | None = None
    sticky: Annotated[float, BeforeValidator(_probability)] | None = None
    tau: Annotated[int, PlainValidator(whole(1, 10**7))]
    num_tasks: Annotated[int, BeforeValidator(whole(1, MOST_TASKS))] | None = None
    switching: Annotated[Switching, PlainValidator(_switching)] = "random"
    on_return: Annotated[str, PlainValidator(one_of("reset", "resume"))] = "reset"
    horizon: Annotated[int, PlainValidator(whole(1, 10**7))] = 1000
    method: Annotated[str, PlainValidator(one_of(*KEYS_OF_METHOD))] = "direct"
    rate_from: Annotated[str, PlainValidator(one_of("independent", "same"))] = "independent"
    starts: Annotated[int | str, PlainValidator(_starts)] = 10_000
    pool: Annotated[int, PlainValidator(whole(4, 10**7))] = USUAL_POOL
    precision: Annotated[float | None, PlainValidator(_precision)] = None
    budget: Annotated[int, PlainValidator(whole(1, MOST_POOL_STEPS))] = 10**7
    rel_error: Annotated[float, BeforeValidator(_relative_error)] | None = None
    epsilon: Annotated[float, BeforeValidator(positive)] | None = None
    seed: Annotated[int, PlainValidator(whole(0, 2**63 - 1))] = 0
    seeds: Annotated[int, PlainValidator(whole(1, 10**4))] = 3

    @model_validator(mode="before")
    @classmethod
    def _default_error(cls, values: dict[str, Any]) -> dict[str, Any]:
        neither = values.get("rel_error") is None and values.get("epsilon") is None
        return {**values, "rel_error": 0.1} if neither else values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        listed = len(self.tasks)
        if self.rel_error is not None and self.epsilon is not None:
            raise ValueError("rel_error and epsilon are both given. Keep rel_error for a share of ρ, or epsilon.")
        if self.size > listed:
            raise ValueError(f"num_tasks: {self.size} is more than the {listed} under tasks. Lower it, or add tasks.")
        if self.switching == "no_repeat" and self.size < 2:
            raise ValueError("switching: no_repeat needs two tasks or more. Add a task, or use random.")
        if not isinstance(self.switching, str) and len(self.switching) != listed:
            raise ValueError(
                f"switching: the matrix has {len(self.switching)} rows. Give one for each of {listed} tasks."
            )
        if not isinstance(self.switching, str) and self.size != listed:
            raise ValueError("switching: a matrix covers all the tasks. Remove num_tasks, or use a named rule.")
        return self

    @model_validator(mode="after")
    def _resampling_holds(self) -> Self:
        if self.method == "direct":
            return self
        if self.on_return == "resume":
            raise ValueError(
                "method: resampled does not hold with on_return: resume. A resumed visit depends on the one before "
                "it, so visits cannot be stitched in another order. Use on_return: reset, or method: direct."
            )
        steps = self.visits_per_repeat * self.tau
        pool = f"{self.pool:,} visits to each task are {steps:,} steps"
        if steps > MOST_POOL_STEPS:
            raise ValueError(
                f"The pool is too large: {pool}, and the limit is {MOST_POOL_STEPS:,}. "
                "Lower tau or pool. pmt predict extrapolates a run to a longer tau."
            )
        if "budget" in self.model_fields_set and self.budget < steps:
            raise ValueError(f"budget: the first {pool}, which is over {self.budget:,}. Raise budget, or lower pool.")
        return self

    @property
    def size(self) -> int:
        """|Z|, the number of tasks in one trace."""
        return self.num_tasks or len(self.tasks)

    @property
    def problem(self) -> Problem:
        return Problem(self.switching, self.size, self.rel_error, self.epsilon)

    @property
    def grows(self) -> bool:
        return self.method == "resampled" and self.precision is not None

    @property
    def visits_per_repeat(self) -> int:
        """Before any growth."""
        if self.method == "resampled":
            return self.pool * self.size
        return self.horizon * (2 if self.rate_from == "independent" else 1)

    @property
    def num_starts(self) -> int:
        """The size of the reservoir. `starts: all` and a pool need none."""
        if self.method == "resampled" or isinstance(self.starts, str):
            return 0
        return min(self.starts, self.tau * self.horizon)

    def task_labels(self) -> list[str]:
        """A distinct name for each task."""
        seen: Counter[str] = Counter()
        labels = []
        for task in self.tasks:
            seen[task.label] += 1
            labels.append(task.label if seen[task.label] == 1 else f"{task.label} #{seen[task.label]}")
        return labels

    def columns(self) -> dict[str, Any]:
        """The keys as plain values, for results.parquet and a Tune trial's config. Ignored keys are None."""
        values = {key: getattr(self, key) for key in type(self).model_fields} | {
            "tasks": ", ".join(self.task_labels()),
            "zoo_dir": self.zoo_dir and str(self.zoo_dir),
            "num_tasks": self.size,
            "switching": switching_as_text(self.switching),
            "starts": str(self.starts),
            "budget": self.budget if self.grows else None,
        }
        return values | {key: None for method, keys in KEYS_OF_METHOD.items() if method != self.method for key in keys}


def cells_of(keys: Mapping[str, Any]) -> list[Cell]:
    cells = expand(keys, Cell, ["tasks"], lambda cell: digest(cell.columns(), [t.model_dump() for t in cell.tasks]))
    _refuse_idle_precision(cells)
    _refuse_absurd(cells)
    return cells


def _refuse_idle_precision(cells: list[Cell]) -> None:
    """Direct cells ignore it, so a study of nothing else would silently not give what was asked."""
    if not any(cell.grows for cell in cells) and any(cell.precision for cell in cells):
        raise InputError("precision: only a pool can grow. Set method: resampled, or leave precision empty.")


def _refuse_absurd(cells: list[Cell]) -> None:
    """Arithmetic alone, so that a slip of a few zeros is refused at once."""
    # Cells that differ only in the error share their traces.
    distinct = {digest(cell.columns() | {"rel_error": None, "epsilon": None}): cell for cell in cells}.values()
    visits = [(cell, cell.seeds * cell.visits_per_repeat) for cell in distinct]
    length = ", ".join(sorted({"horizon" if cell.method == "direct" else "pool" for cell in cells}))
    refuse_over(sum(n * cell.tau for cell, n in visits), 10**10, "environment steps", f"tau, {length} or seeds")
    refuse_over(sum(n for _, n in visits), 10**8, "visits", f"{length} or seeds")
    refuse_over(sum(cell.seeds * cell.num_starts for cell in distinct), 10**8, "sampled starts", "starts or seeds")
    refuse_over(sum(cell.seeds * cell.size for cell in cells), 10**6, "tasks over all cells and seeds", "seeds")
