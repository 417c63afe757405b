"""One entry of `tasks` as it is written, and the tasks that its lists under `physics` stand for."""

import itertools
import math
import re
import reprlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, create_model, model_validator

from pmt_ray.envs.signals import parse_signal
from pmt_ray.live import OR_LIVE
from pmt_ray.policy_names import OR_NAMED, parse_source
from pmt_ray.values import LISTS, checked, number, positive, refuse_unknown_keys

MOST_TASKS = 1000
FACTORS = ("gravity", "friction", "mass", "damping", "strength")
PolicyName = Annotated[str, AfterValidator(lambda text: str(parse_source(text))), OR_LIVE]
_Keywords = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
_WRAPPER_FORMS = "Write MODULE:CLASS, such as gymnasium.wrappers:ClipAction, or {wrapper: MODULE:CLASS, kwargs: {...}}."


def _wrapper_name(value: Any) -> str:
    """The name as MODULE:CLASS. It may also be given as the zoo writes it, with a dot for the colon."""
    if hasattr(value, "__qualname__"):
        raise ValueError(f"give a wrapper by its name, as the text '{value.__module__}:{value.__qualname__}'.")
    found = isinstance(value, str) and re.fullmatch(r"(?:python:)?(\w[\w.-]*)[:.](\w+)", value.strip())
    if not found:
        raise ValueError(f"{reprlib.repr(value)} does not name a wrapper. {_WRAPPER_FORMS}")
    return f"{found[1]}:{found[2]}"


class WrapperEntry(BaseModel, frozen=True, extra="forbid"):
    """One entry of a task's `wrappers`."""

    wrapper: Annotated[str, BeforeValidator(_wrapper_name)]
    kwargs: _Keywords = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return {"wrapper": _wrapper_name(value)}
        if value.keys() - {"kwargs"} != {"wrapper"}:
            raise ValueError(f"{reprlib.repr(value)} is not a wrapper's entry. {_WRAPPER_FORMS}")
        return value

    @property
    def label(self) -> str:
        name = self.wrapper.partition(":")[2]
        return f"{name}({', '.join(_assignments(self.kwargs))})" if self.kwargs else name


def _wrapper_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _physics(value: Any) -> dict[str, float | list[float]]:
    if not isinstance(value, Mapping | None):
        raise ValueError("give a factor for each name, as in physics: {gravity: 0.5, mass: [1, 2]}.")
    refuse_unknown_keys(value or {}, FACTORS)
    return {name: _factors(name, given) for name, given in (value or {}).items()}


def _factors(name: str, given: Any) -> float | list[float]:
    if not isinstance(given, LISTS) or getattr(given, "ndim", 1) == 0:
        return _factor(name, given)
    if not 1 <= len(given) <= MOST_TASKS:
        raise ValueError(f"{name}: give from 1 to {MOST_TASKS:,} factors. Each makes a task.")
    return [_factor(name, each) for each in given]


def _factor(name: str, given: Any) -> float:
    factor, least = checked(name, number, given), "above 0" if name == "mass" else "of 0 or more"
    if factor < 0 or (factor == 0 and name == "mass"):
        raise ValueError(
            f"{name}: {factor:g} is not allowed. It multiplies the model's own {name}, so give a factor {least}, "
            "such as 0.5 for half."
        )
    return abs(factor)  # never -0


_factor_fields: Any = dict.fromkeys(FACTORS, (float | list[float], 1.0))
_Physics: Any = create_model("Physics", __config__={"extra": "forbid"}, **_factor_fields)
_WrittenWrappers = str | WrapperEntry | list[str | WrapperEntry] | None


class TaskEntry(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """One entry of `tasks`. docs/reference/tasks.md describes its keys."""

    env: Annotated[str, OR_LIVE]
    kwargs: _Keywords = {}
    policy: Annotated[PolicyName, OR_NAMED] | None = None
    reward_scale: Annotated[float, BeforeValidator(positive)] = 1.0
    name: str | None = None
    # In a cell's tasks each factor is one number, because `expanded` has made a task of each value.
    physics: Annotated[dict[str, Any], BeforeValidator(_physics, json_schema_input_type=_Physics | None)] = {}
    wrappers: Annotated[
        list[WrapperEntry], BeforeValidator(_wrapper_list, json_schema_input_type=_WrittenWrappers)
    ] = []
    reset_options: _Keywords = {}
    signal: Annotated[str | None, BeforeValidator(lambda value: None if value is None else parse_signal(value))] = None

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
    def settings(self) -> list[str]:
        """The settings that are not defaults, as texts such as "mass=2"."""
        settings = {**self.kwargs, **({"policy": self.policy} if self.policy else {})}
        settings |= {"reward_scale": f"{self.reward_scale:g}"} if self.reward_scale != 1 else {}
        return [
            *_assignments(settings),
            *_as_factors(self.physics),
            *(wrapper.label for wrapper in self.wrappers),
            *_assignments(self.reset_options),
            *_assignments({"signal": self.signal} if self.signal else {}),
        ]

    @property
    def label(self) -> str:
        listed = "" if self.name else ", ".join(self.settings)
        return self.name or (f"{self.env}({listed})" if listed else self.env)


def expanded(entries: list[TaskEntry]) -> list[TaskEntry]:
    """The entries, with a task for each combination of the factors that are lists. The last list varies fastest."""
    count = sum(math.prod(map(len, _lists_of(entry).values())) for entry in entries)
    if count > MOST_TASKS:
        raise ValueError(
            f"the lists under physics make {count:,} tasks, and the limit is {MOST_TASKS:,}. Shorten them."
        )
    return [task for entry in entries for task in _family_of(entry)]


def _family_of(entry: TaskEntry) -> Iterator[TaskEntry]:
    if not (lists := _lists_of(entry)):
        yield entry
        return
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        name = entry.name and f"{entry.name} ({', '.join(_as_factors(chosen))})"
        yield entry.model_copy(update={"physics": entry.physics | chosen, "name": name})


def _lists_of(entry: TaskEntry) -> dict[str, list[float]]:
    return {name: factors for name, factors in entry.physics.items() if isinstance(factors, list)}


def _as_factors(physics: Mapping[str, float]) -> list[str]:
    return [f"{name}={factor:.12g}" for name, factor in physics.items()]


def _assignments(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]
