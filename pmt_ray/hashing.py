"""Names and random streams that depend on what a thing is, never on when or where it was made."""

import hashlib
import json
from dataclasses import field, fields, is_dataclass
from typing import Any

import cloudpickle
import numpy as np


def digest(*parts: Any) -> str:
    """A 128-bit hexadecimal name for the content of `parts`."""
    return hashlib.sha256(json.dumps(_as_json(parts)).encode()).hexdigest()[:32]


def added_later(default: Any) -> Any:
    """A dataclass's field that `values_of` leaves out while it has its default, so that stored names stay the same."""
    return field(default=default, metadata={"added_later": True})


def values_of(value: Any) -> Any:
    """The fields of a dataclass as nested lists, for `digest`. A field `added_later` counts only if it was set."""
    if is_dataclass(value):
        held = [(each, getattr(value, each.name)) for each in fields(value)]
        return [values_of(own) for each, own in held if not (each.metadata.get("added_later") and own == each.default)]
    return list(map(values_of, value)) if isinstance(value, list | tuple) else value


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {"items": sorted(map(_as_json, value.items()), key=json.dumps)}
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        return _as_json([value.dtype.str, value.shape, value.tobytes()])
    # An environment's kwargs may hold any object, and its repr need not show its content.
    return _as_json(cloudpickle.dumps(value))


def seed_sequence(seed: int, *purpose: Any) -> np.random.SeedSequence:
    """The descendant of the study's `seed` that is set aside for `purpose`."""
    return np.random.SeedSequence(seed, spawn_key=(int(digest(*purpose), 16),))


def generator(seed: int, *purpose: Any) -> np.random.Generator:
    return np.random.default_rng(seed_sequence(seed, *purpose))
