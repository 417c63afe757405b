"""Names and random streams that depend on what a thing is, never on when or where it was made."""

import hashlib
import json
from typing import Any

import cloudpickle
import numpy as np


def digest(*parts: Any) -> str:
    """A 128-bit hexadecimal name for the content of `parts`."""
    return hashlib.sha256(json.dumps(_as_json(parts)).encode()).hexdigest()[:32]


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
