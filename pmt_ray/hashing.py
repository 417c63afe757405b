"""Names and random streams that depend on what a thing is, never on when or where it was made."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A 128-bit hexadecimal name for JSON-like values, bytes and arrays."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_as_json).encode()).hexdigest()[:32]


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, value.tobytes()]
    return repr(value)


def seed_sequence(seed: int, *purpose: Any) -> np.random.SeedSequence:
    """The descendant of the study's `seed` that is set aside for `purpose`."""
    return np.random.SeedSequence(seed, spawn_key=(int(digest(*purpose), 16),))


def generator(seed: int, *purpose: Any) -> np.random.Generator:
    return np.random.default_rng(seed_sequence(seed, *purpose))
