"""How keys, values and numbers are written for a reader."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

HEADINGS = {"tau": "τ", "num_tasks": "|Z|", "rel_error": "rel. error", "absolute_error": "ε"}


def heading(key: str) -> str:
    return HEADINGS.get(key, key)


def figure(number: float) -> str:
    """Three significant digits, but every digit of a large number."""
    if math.isnan(number):
        return "–"
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:.3g}"


def with_spread(mean: float, deviation: float) -> str:
    return figure(mean) if math.isnan(deviation) else f"{figure(mean)} ± {figure(deviation)}"


def share(fraction: float) -> str:
    return "–" if math.isnan(fraction) else f"{fraction:.1%}"


def setting(key: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if key == "rel_error":
        return f"{100 * value:g}%"
    if key == "absolute_error":
        return f"{value:g}"
    return f"{value:,}" if key in ("tau", "horizon") else str(value)


def describe(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    """For example "zoo:ppo, τ = 1,000"."""
    speak_for_themselves = ("run", "policy", "switching", "on_return")
    return ", ".join(
        setting(key, row[key]) if key in speak_for_themselves else f"{heading(key)} = {setting(key, row[key])}"
        for key in keys
        if not pd.isna(row[key])
    )


def listed(items: Iterable[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(items))
    rest = f"; and {len(distinct) - most} more" if len(distinct) > most else ""
    return "; ".join(distinct[:most]) + rest
