"""A study's `agents`: for each, its name, its algorithm, and the grid of its hyperparameters."""

import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import create_model

from pmt_ray.agents.tabular.catalogue import BUILT_IN, HYPERPARAMETERS
from pmt_ray.study.sweep import grid
from pmt_ray.values import checked, one_of, refuse_unknown_keys

MOST_AGENTS = 24
BAD_NAME = "this cannot name a hyperparameter, which becomes a column of the results. Rename it."
_OWN = re.compile(r"python:\w+(\.\w+)*:\w+")
_EXAMPLE = "agents: {q_learning: {epsilon: [0.1, 0.2]}, on_policy_rho: {}}"


def _optional_keys(name: str, extra: Literal["allow", "forbid"], types: dict[str, Any]) -> Any:
    fields: dict[str, Any] = {key: (kind, None) for key, kind in types.items()}
    return create_model(name, __config__={"extra": extra}, **fields)


_GRIDS = {name: dict.fromkeys(agent.keys, float | list[float]) for name, agent in BUILT_IN.items()}
_NAMED = {name: _optional_keys(name, "forbid", keys) | Literal[False] | None for name, keys in _GRIDS.items()}
_ENTRY = str | _optional_keys("Agents", "allow", _NAMED)
WRITTEN_AGENTS = _ENTRY | list[_ENTRY]  # type: ignore[valid-type]


@dataclass(frozen=True)
class AgentEntry:
    name: str
    algorithm: str
    grid: list[dict[str, Any]]


def agent_entries(given: Any) -> list[AgentEntry]:
    """From a mapping, a name, or a list of either. `false` leaves an agent out."""
    parts = given if isinstance(given, list | tuple) else [given]
    pairs = [pair for part in parts for pair in (part.items() if isinstance(part, Mapping) else [(part, None)])]
    pairs = [(name, keys) for name, keys in pairs if keys is not False]
    if not 1 <= len(pairs) <= MOST_AGENTS:
        raise ValueError(f"give from 1 to {MOST_AGENTS} agents, as in {_EXAMPLE}.")
    entries: dict[str, AgentEntry] = {}
    for name, keys in pairs:
        if not isinstance(name, str) or not name.strip() or not name.isprintable() or len(name) > 80:
            raise ValueError(f"{reprlib.repr(name)} is not a name. Give a short text, as in {_EXAMPLE}.")
        if name in entries:
            raise ValueError(f"{name} is given twice. Name one differently, as in other: {{algorithm: {name}}}.")
        entries[name] = checked(name, partial(_entry, name), keys)
    return list(entries.values())


def _entry(name: str, given: Any) -> AgentEntry:
    if not isinstance(given, Mapping | None):
        raise ValueError("give its hyperparameters as a mapping, such as {epsilon: [0.1, 0.2]}.")
    keys = dict(given or {})
    algorithm = _algorithm(keys.pop("algorithm", name))
    if algorithm in BUILT_IN:
        refuse_unknown_keys(keys, [*BUILT_IN[algorithm].keys, "algorithm"])
        keys = {key: keys.get(key, HYPERPARAMETERS[key][0]) for key in BUILT_IN[algorithm].keys}
    checks = {key: HYPERPARAMETERS[key][1] if algorithm in BUILT_IN else partial(_own_value, key) for key in keys}
    points = [{key: checked(key, checks[key], value) for key, value in point.items()} for point in grid(keys)]
    distinct = {repr(point): point for point in points}
    return AgentEntry(name, algorithm, list(distinct.values()))


def _algorithm(value: Any) -> str:
    if isinstance(value, str) and value.startswith("python:"):
        if not _OWN.fullmatch(value):
            raise ValueError("write python:MODULE:FACTORY, with the module's name and not its path.")
        return value
    try:
        return one_of(*BUILT_IN)(value)
    except ValueError as error:
        raise ValueError(f"{error} For your own agent, give algorithm: python:MODULE:FACTORY.") from None


def _own_value(key: Any, value: Any) -> Any:
    if not isinstance(key, str) or not key.isidentifier():
        raise ValueError(BAD_NAME)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | None) or (isinstance(value, int | float) and abs(value) < 2**63):
        return value
    raise ValueError(f"{reprlib.repr(value)} is not allowed. Give a finite number, a text, true or false.")
