"""Checks for single values of a study.

A *check* takes a value as the user gave it. It returns that value in its proper type, or raises ValueError with a
sentence that names the fix.
"""

import math
import numbers
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from pydantic import ValidationError

from pmt_ray.errors import InputError, suggest

LISTS = (list, tuple, range, np.ndarray)
_EXAMPLES = {
    "tasks": "tasks: [Hopper, Ant]",
    "tau": "tau: 1000",
    "env": "env: {family: spatial, size: 5}",
    "agents": "agents: [on_policy_rho, q_learning]",
    "scale": "scale: {size: 5}",
    "nu": "nu: [0, 1, 2, 4]",
}


def number(value: Any) -> float:
    if isinstance(value, str) and "%" in value:
        raise ValueError(f"{value!r} is not a number. Write a share, such as 0.1 for 10%.")
    if isinstance(value, str) and "," in value:
        raise ValueError(f"{value!r} is not a number. Write 10_000 or 0.1 with no comma, and a list as [1000, 3000].")
    if value is None:
        raise ValueError("the value is empty. Give a number, or remove the key.")
    try:
        parsed = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError(f"{reprlib.repr(value)} is not a finite number. Write one such as 1000, 1e4 or 0.1.")
    return parsed


def whole(least: int, most: int, past_limit: str = "") -> Callable[[Any], int]:
    """A check of a whole number from `least` to `most`. The refusal of a larger one ends with `past_limit`."""

    def check(value: Any) -> int:
        parsed = number(value)
        if not parsed.is_integer() or parsed < least:
            raise ValueError(f"{parsed:.15g} is not allowed. Give a whole number of {least} or more.")
        count = int(value) if isinstance(value, numbers.Integral) else int(parsed)
        if count > most:
            raise ValueError(f"{count:,} is too large: the limit is {most:,}. {past_limit or 'Give a smaller number.'}")
        return count

    return check


def within(low: float, high: float, advice: str, without: float | None = None) -> Callable[[Any], float]:
    """A check of a number from `low` to `high`. `without` is an end to leave out, and `advice` ends a refusal."""
    upper = "up" if high == math.inf else f"to {'under ' * (high == without)}{high:g}"
    span = f"from {'over ' * (low == without)}{low:g} {upper}"

    def check(value: Any) -> float:
        if isinstance(value, bool) or not low <= (parsed := number(value)) <= high or parsed == without:
            raise ValueError(f"{value} is not allowed. Give a number {span}, {advice}.")
        return parsed

    return check


chance = within(0, 1, "such as 0.1")


def positive(value: Any) -> float:
    if (parsed := number(value)) <= 0:
        raise ValueError(f"{parsed:g} is not allowed. Give a number above 0, such as 0.1.")
    return parsed


def one_of(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise ValueError(f"{reprlib.repr(value)} is not known. {suggest(value, choices)}")
        return value.lower()

    return check


def refuse_unknown_keys(given: Iterable[Any], known: Iterable[str]) -> None:
    keys = list(known)
    if unknown := [f"{key}: unknown key. {suggest(key, keys)}" for key in given if key not in keys]:
        raise ValueError("\n".join(unknown))


def explain(error: ValueError) -> str:
    """The error's message. One of pydantic's becomes a line for each fault, which begins with the key."""
    if not isinstance(error, ValidationError):
        return str(error)
    lines = []
    for fault in error.errors():
        where = [f"entry {part + 1}" if isinstance(part, int) else part for part in fault["loc"]]
        if fault["type"] == "missing":
            example = "env: Hopper-v4" if where[0] == "tasks" and len(where) > 1 else _EXAMPLES.get(where[-1])
            what = f"this key is needed, as in {example}." if example else "this key is needed."
        else:
            what = str(fault.get("ctx", {}).get("error", f"{fault['msg']}."))
        lines.append(f"{', '.join(where)}: {what}" if where else what)
    return "\n".join(lines)


def checked(name: str, check: Callable[[Any], Any], value: Any) -> Any:
    """What `check` gives, for an argument or a flag. Its refusal is an InputError that begins with `name`."""
    try:
        return check(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
