"""One entry of a study's `tasks`. docs/tasks.md describes its keys."""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator, model_validator

from pmt_ray.policies.names import parse_source
from pmt_ray.values import positive, refuse_unknown_keys

MOST_TASKS = 1000


def task_list(value: Any) -> list[Any]:
    entries = list(value) if isinstance(value, list | tuple) else [value]
    if value is None or not 1 <= len(entries) <= MOST_TASKS:
        raise ValueError(f"give from 1 to {MOST_TASKS:,} Gymnasium ids, such as [Hopper, Ant].")
    return entries


Source = Annotated[str, AfterValidator(lambda text: str(parse_source(text)))]


class TaskEntry(BaseModel, frozen=True, coerce_numbers_to_str=True):
    env: str
    kwargs: Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)] = {}
    policy: Source | None = None
    reward_scale: Annotated[float, PlainValidator(positive)] = 1.0
    name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"env": value}
        if not isinstance(value, Mapping):
            raise ValueError(f"{reprlib.repr(value)} is not a task. Give a Gymnasium id, or {{env: ID, kwargs: ...}}.")
        refuse_unknown_keys(value, cls.model_fields)
        return value

    @property
    def label(self) -> str:
        settings = {**self.kwargs, **({"policy": self.policy} if self.policy else {})}
        settings |= {"reward_scale": f"{self.reward_scale:g}"} if self.reward_scale != 1 else {}
        listed = ", ".join(f"{key}={value}" for key, value in settings.items())
        return self.name or (f"{self.env}({listed})" if listed else self.env)
