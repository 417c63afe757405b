"""Declaring a study key. Its checks, schema, row in the manual, column and place in cache names follow from that."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator

from pmt_ray.values import one_of, whole

Effect = Literal["rollouts", "analysis"]


@dataclass(frozen=True, eq=False)
class Key:
    """What a field's type and default do not say about a key. It goes in the field's `Annotated`."""

    meaning: str
    check: Callable[[Any], Any] | Collection[str] | None = None  # a function of values.py, or the words allowed
    written_as: Any = None  # the type in a study file, where that is not the field's
    swept: bool = True  # whether a list gives a cell for each value
    decides: Effect = "rollouts"  # in a mixing study, cells that differ only in their analysis share rollouts
    goes_with: str | None = None  # reports leave this key out where it differs only as that one does
    only_for: Collection[str] = ()  # the values of `goes_with` under which it has any effect
    dtype: str | None = None  # of its column, where that would depend on the values

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        given = self.check or (lambda value: value)
        check = given if callable(given) else one_of(*given)
        written: Any = self.written_as or (source if callable(given) else Literal[tuple(given)])
        is_optional = type(None) in get_args(source)
        return BeforeValidator(
            lambda value: None if value is None and is_optional else check(value),
            json_schema_input_type=written | None if is_optional else written,
        ).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> dict[str, Any]:
        one = handler(core)
        schema = {"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]} if self.swept else one
        return {**schema, "description": self.meaning}


class Keys(BaseModel, frozen=True, extra="forbid"):
    """A single value for each of some keys. A study's cells are of this class."""

    # The keys of format 3, which stored names spell out, in the order of their columns. Never add to them.
    first_keys: ClassVar[str] = ""

    @classmethod
    @cache
    def declared(cls) -> dict[str, Key]:
        return {name: key for name, field in cls.model_fields.items() for key in field.metadata if isinstance(key, Key)}

    @classmethod
    def later_keys(cls, decides: Effect | None = None) -> dict[str, Any]:
        """The default of each key that is newer than format 3."""
        names = [name for name, key in cls.declared().items() if decides in (None, key.decides)]
        return {name: cls.model_fields[name].default for name in names if name not in cls.first_keys.split()}

    def later_settings(self, decides: Effect | None = None) -> tuple[tuple[str, Any], ...]:
        """What the later keys add to a cache name. A default adds nothing, so that older runs still resume."""
        given = [name for name, default in self.later_keys(decides).items() if getattr(self, name) != default]
        return tuple((name, self.columns()[name]) for name in given if self.heeds(name))

    def heeds(self, name: str) -> bool:
        key = self.declared()[name]
        return not key.only_for or getattr(self, key.goes_with or "") in key.only_for

    def columns(self) -> dict[str, Any]:
        """The keys as plain values, for results.parquet and a Tune trial's config. Ignored keys are None."""
        names = [*self.first_keys.split(), *self.later_keys()]
        return {name: getattr(self, name) if self.heeds(name) else None for name in names}

    def hashed_columns(self) -> dict[str, Any]:
        """The columns, as far as they count in a cache name."""
        later = self.later_keys()
        first = {name: value for name, value in self.columns().items() if name not in later}
        return first | dict(self.later_settings())

    @classmethod
    def with_later_keys(cls, table: Any) -> Any:
        """A stored DataFrame, with the default of each key that its release did not have."""
        return table.assign(**{name: default for name, default in cls.later_keys().items() if name not in table})

    @classmethod
    def varying(cls, table: Any, names: Iterable[str]) -> list[str]:
        """Those of `names` that differ between a DataFrame's rows, other than as the key that they go with does."""
        leaders = {name: key.goes_with for name, key in cls.declared().items() if key.goes_with}
        groups = {name: table.groupby(leaders[name]) if name in leaders else table for name in names if name in table}
        return [name for name, rows in groups.items() if np.any(rows[name].nunique(dropna=False) > 1)]

    @classmethod
    def typed(cls, table: Any) -> Any:
        """A DataFrame with a type for each key's column, even an empty one, so that runs can be concatenated."""
        types = {}
        for name, key in cls.declared().items():
            if name in table and (key.dtype or table[name].isna().all()):
                annotation = cls.model_fields[name].annotation
                is_number = set(get_args(annotation) or [annotation]) <= {int, float, type(None)}
                types[name] = key.dtype or ("float64" if is_number else "string")
        return table.astype(types)


Seed = Annotated[
    int, Key("The master seed. Every random draw follows from it, so a study repeats exactly", whole(0, 2**63 - 1))
]
