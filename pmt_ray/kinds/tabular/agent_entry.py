"""The `agents` of a tabular study: the algorithms that it has, and the values that their hyperparameters take."""

import reprlib
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import create_model

from pmt_ray.agents.tabular.catalogue import BUILT_IN, HYPERPARAMETERS
from pmt_ray.study.agents import AgentEntry, entries_of, is_own
from pmt_ray.study.sweep import grid
from pmt_ray.values import checked, one_of, refuse_unknown_keys

BAD_NAME = "this cannot name a hyperparameter, which becomes a column of the results. Rename it."
_SETTINGS = "{epsilon: [0.1, 0.2]}"
_EXAMPLE = f"agents: {{q_learning: {_SETTINGS}, on_policy_rho: {{}}}}"


def _optional_keys(name: str, extra: Literal["allow", "forbid"], types: dict[str, Any]) -> Any:
    fields: dict[str, Any] = {key: (kind, None) for key, kind in types.items()}
    return create_model(name, __config__={"extra": extra}, **fields)


_GRIDS = {name: dict.fromkeys(agent.keys, float | list[float]) for name, agent in BUILT_IN.items()}
_NAMED = {name: _optional_keys(name, "forbid", keys) | Literal[False] | None for name, keys in _GRIDS.items()}
_ENTRY = str | _optional_keys("Agents", "allow", _NAMED)
WRITTEN_AGENTS = _ENTRY | list[_ENTRY]  # type: ignore[valid-type]


def agent_entries(given: Any) -> list[AgentEntry]:
    return entries_of(given, _entry, _EXAMPLE, _SETTINGS)


def _entry(name: str, keys: dict[str, Any]) -> AgentEntry:
    algorithm = _algorithm(keys.pop("algorithm", name))
    if algorithm in BUILT_IN:
        refuse_unknown_keys(keys, [*BUILT_IN[algorithm].keys, "algorithm"])
        keys = {key: keys.get(key, HYPERPARAMETERS[key][0]) for key in BUILT_IN[algorithm].keys}
    checks = {key: HYPERPARAMETERS[key][1] if algorithm in BUILT_IN else partial(_own_value, key) for key in keys}
    points = [{key: checked(key, checks[key], value) for key, value in point.items()} for point in grid(keys)]
    distinct = {repr(point): point for point in points}
    return AgentEntry(name, algorithm, list(distinct.values()))


def _algorithm(value: Any) -> str:
    if is_own(value):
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
