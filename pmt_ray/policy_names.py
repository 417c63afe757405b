"""How a policy is written: as its *source*, such as `sb3:logs/ppo`, or as a mapping that also gives it a name."""

import reprlib
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, WrapValidator

from pmt_ray.errors import InputError, suggest
from pmt_ray.values import checked, refuse_unknown_keys

ALGORITHMS = ("ppo", "a2c", "trpo", "dqn", "qrdqn", "sac", "td3", "ddpg", "tqc", "ars")
_FIXED = ("bundled", "random", *(f"zoo:{algorithm}" for algorithm in ALGORITHMS))
_OPEN = {
    "sb3": "sb3:PATH",
    "rllib": "rllib:PATH",
    "onnx": "onnx:PATH",
    "python": "python:MODULE:FACTORY",
    "pickle": "pickle:PATH",
}
_LONGEST_NAME = 80
_EXAMPLE = '{name: ours, policy: "sb3:logs/ppo"}'


@dataclass(frozen=True)
class Source:
    kind: str
    names: tuple[str, ...] = ()
    path: str = ""

    def __str__(self) -> str:
        return ":".join(filter(None, (self.kind, *self.names, self.path)))


def parse_source(text: str) -> Source:
    kind, _, rest = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind == "python":
        module, factory, path = [*rest.split(":", 2), "", ""][:3]
        if all(name.isidentifier() for name in (*module.split("."), factory)):
            return Source(kind, (module.removesuffix(".py"), factory), path)
    elif kind in _OPEN and rest:
        return Source(kind, path=rest)
    if kind in _OPEN:
        raise InputError(f"{text!r} is not a whole policy. Write {_OPEN[kind]}.")
    source = Source(kind, (rest.lower().replace("-", ""),) if rest else ())
    if str(source) not in _FIXED:
        if text.strip().lower().endswith(".onnx") and ":" not in text:
            raise InputError(f"{text!r} is not a whole policy. Write onnx:{text.strip()}.")
        choices = (*_FIXED, *_OPEN.values())
        hint = f"Choose from: {', '.join(choices)}." if kind == "zoo" else suggest(text, choices)
        raise InputError(f"{text!r} is not a known policy. {hint}")
    return source


class Named(str):
    """The name that a user gave to a policy, which carries that policy's source."""

    source: str

    @classmethod
    def of(cls, name: str, source: str) -> Self:
        (named := cls(name)).source = source
        return named


def source_of(policy: str) -> str:
    """What to load. Only this may decide a cache name or a number, so that renaming a policy changes neither."""
    return policy.source if isinstance(policy, Named) else policy


class NamedPolicy(BaseModel, extra="forbid"):
    """A policy with the name that tables and figures show."""

    name: str | float | None = None
    policy: str


def parse_name(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{reprlib.repr(value)} is not text. Put the name in quotes.")
    name = str(value).strip()
    if not 1 <= len(name) <= _LONGEST_NAME or {"Cc", "Cs"} & set(map(unicodedata.category, name)):
        raise ValueError(f"{reprlib.repr(value)} is not a name. Give one line of 1 to {_LONGEST_NAME} characters.")
    return unicodedata.normalize("NFC", " ".join(name.split()))  # Names that look the same are the same.


def _with_any_name(value: Any, check_source: Callable[[Any], str]) -> str:
    if not isinstance(value, Mapping):
        return check_source(value)
    refuse_unknown_keys(value, NamedPolicy.model_fields)
    if not isinstance(value.get("policy"), str):
        raise ValueError(f"a name stands for exactly one policy. Give each an entry of its own, as in {_EXAMPLE}.")
    source = check_source(value["policy"])
    return source if value.get("name") is None else Named.of(checked("name", parse_name, value["name"]), source)


# For a field that takes a source, so that it takes a `NamedPolicy` too.
OR_NAMED = WrapValidator(_with_any_name, json_schema_input_type=str | NamedPolicy)
