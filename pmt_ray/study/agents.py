"""A study's `agents`: for each, its name, its algorithm, and the grid of its hyperparameters."""

import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pmt_ray.values import checked

MOST_AGENTS = 24
_OWN = re.compile(r"python:\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class AgentEntry:
    name: str
    algorithm: str
    grid: list[dict[str, Any]]


def entries_of(
    given: Any, entry: Callable[[str, dict[str, Any]], AgentEntry], example: str, settings: str
) -> list[AgentEntry]:
    """From a mapping, a name, or a list of either. `false` leaves an agent out."""
    parts = given if isinstance(given, list | tuple) else [given]
    pairs = [pair for part in parts for pair in (part.items() if isinstance(part, Mapping) else [(part, None)])]
    pairs = [(name, keys) for name, keys in pairs if keys is not False]
    if not 1 <= len(pairs) <= MOST_AGENTS:
        raise ValueError(f"give from 1 to {MOST_AGENTS} agents, as in {example}.")
    entries: dict[str, AgentEntry] = {}
    for name, keys in pairs:
        if not isinstance(name, str) or not name.strip() or not name.isprintable() or len(name) > 80:
            raise ValueError(f"{reprlib.repr(name)} is not a name. Give a short text, as in {example}.")
        if name in entries:
            raise ValueError(f"{name} is given twice. Name one differently, as in other: {{algorithm: {name}}}.")
        if not isinstance(keys, Mapping | None):
            raise ValueError(f"{name}: give its hyperparameters as a mapping, such as {settings}.")
        entries[name] = checked(name, partial(entry, name), dict(keys or {}))
    return list(entries.values())


def is_own(value: Any) -> bool:
    """Whether it names something of the user's own. A slip in that form is refused."""
    if not (isinstance(value, str) and value.startswith("python:")):
        return False
    if not _OWN.fullmatch(value):
        raise ValueError("write python:MODULE:FACTORY, with the module's name and not its path.")
    return True
