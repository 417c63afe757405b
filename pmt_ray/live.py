"""Tasks and policies that are objects of the caller's process, where a study file would have names."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

from pydantic import WrapValidator


class Live(str):
    """A name that carries its object. Within a study, no other task, or no other policy, has that name."""

    given: Any

    @classmethod
    def of(cls, name: str, given: Any) -> Self:
        (live := cls(name)).given = given
        return live


# For a field of text. pydantic would make a plain string of it.
OR_LIVE = WrapValidator(lambda value, check: value if isinstance(value, Live) else check(value))


def with_live_names(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A mixing study's keys, with a name in place of each object. Namesakes are numbered in their order."""
    found = _tasks_and_policies(keys)
    # A name in a study file counts too, so that no object takes it.
    counts = Counter([(True, "random"), (True, "bundled"), *((role, _name_of(it)) for (role, _), it in found.items())])
    numbers: Counter[tuple[bool, str]] = Counter()
    for (role, identity), given in found.items():
        if not isinstance(given, str | None):
            numbers[key := (role, name := _name_of(given))] += 1
            found[role, identity] = Live.of(f"{name} #{numbers[key]}" if counts[key] > 1 else name, given)
    return _changed(keys, lambda is_policy, given: found[is_policy, id(given)])


def live_objects(keys: Mapping[str, Any]) -> list[Any]:
    return [name.given for name in _tasks_and_policies(keys).values() if isinstance(name, Live)]


def _tasks_and_policies(keys: Mapping[str, Any]) -> dict[tuple[bool, int], Any]:
    """Each once, by whether it is a policy and by its identity."""
    found: dict[tuple[bool, int], Any] = {}
    _changed(keys, lambda is_policy, given: found.setdefault((is_policy, id(given)), given))
    return found


def _changed(keys: Mapping[str, Any], change: Callable[[bool, Any], Any]) -> dict[str, Any]:
    """Of a study, an entry of its `include` or its `tasks`, or a policy with a name."""

    def each(key: str, value: Any) -> Any:
        if key not in ("tasks", "include", "env", "policy"):
            return value
        if isinstance(value, list | tuple):
            return [each(key, item) for item in value]
        if key != "env" and isinstance(value, Mapping):
            return _changed(value, change)
        return value if key == "include" else change(key == "policy", value)

    return {key: each(key, value) for key, value in keys.items()}


def _name_of(given: Any) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, partial):
        return _name_of(given.func)
    if isinstance(name := getattr(given, "__name__", None), str):
        return name.strip("<>")
    bare = getattr(given, "unwrapped", given)
    return getattr(getattr(bare, "spec", None), "id", type(bare).__name__)
