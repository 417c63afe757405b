"""The keys of a switching problem whose mixing time is measured, in a mixing study or a learner study."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from pmt_ray.envs.switching_keys import SwitchingKeys
from pmt_ray.envs.task_entry import MOST_TASKS
from pmt_ray.hashing import generator
from pmt_ray.keys import Key
from pmt_ray.mixing.problem import Problem
from pmt_ray.values import positive, whole


def _relative_error(value: Any) -> float:
    if (share := positive(value)) > 1:
        raise ValueError(f"{share:g} is over 100%. Write a share, such as 0.1 for 10%, or give an absolute epsilon.")
    return share


class MeasuredKeys(SwitchingKeys, frozen=True):
    num_tasks: Annotated[
        int | None,
        Key(
            "|Z|, how many of the `tasks` to use. By default all are used. Otherwise each seed draws its own subset",
            whole(1, MOST_TASKS),
        ),
    ] = None
    rel_error: Annotated[
        float | None,
        Key(
            "How near the reward rate ρ a running average must stay, as a share of |ρ|. The default is 0.1",
            _relative_error,
            decides="analysis",
        ),
    ] = None
    epsilon: Annotated[
        float | None,
        Key(
            "The same error, ε, in reward per step. Give it in place of `rel_error` if ρ is near 0",
            positive,
            decides="analysis",
        ),
    ] = None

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
        if not isinstance(self.switching, str) and self.size != listed:
            raise ValueError("switching: a matrix covers all the tasks. Remove num_tasks, or use a named rule.")
        return self

    @property
    def size(self) -> int:
        return self.num_tasks or len(self.tasks)

    @property
    def problem(self) -> Problem:
        return Problem(self.switching, self.size, self.rel_error, self.epsilon, self.visit_length == "geometric")

    def subset(self, seed: int, repeat: int) -> list[int]:
        """The places of a repeat's tasks. Its subsets are nested, so that growing num_tasks only adds tasks."""
        return sorted(generator(seed, "subset", repeat).permutation(len(self.tasks))[: self.size].tolist())
