"""How numbers, and a study's keys and values, are written for a reader."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

HEADINGS = {"tau": "τ", "num_tasks": "|Z|", "rel_error": "rel. error", "absolute_error": "ε"}


def _is_missing(value: Any) -> bool:
    import pandas as pd  # It is slow to import, and `pmt estimate` writes only figures.

    return pd.isna(value)


def heading(key: str) -> str:
    return HEADINGS.get(key, key)


def setting(key: str, value: Any) -> str:
    if _is_missing(value):
        return "–"
    if key in ("rel_error", "precision"):
        return f"{100 * value:g}%"
    if key == "absolute_error":
        return f"{value:g}"
    return f"{value:,.0f}" if key in ("tau", "horizon", "pool", "budget", "trained_steps") else str(value)


def describe(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    """For example "zoo:ppo, τ = 1,000"."""
    speak_for_themselves = ("run", "policy", "switching", "on_return")
    return ", ".join(
        setting(key, row[key]) if key in speak_for_themselves else f"{heading(key)} = {setting(key, row[key])}"
        for key in keys
        if not _is_missing(row[key])
    )


def short_task_lists(lists: Iterable[str]) -> dict[str, str]:
    """Where others only leave tasks out of the longest list, it is "all" and they are, for example, "all but Ant"."""
    whole, *others = sorted(dict.fromkeys(lists), key=len, reverse=True)
    tasks, names = whole.split(", "), {}
    for other in others:
        own = other.split(", ")
        name = f"all but {', '.join(task for task in tasks if task not in own)}"
        if [task for task in tasks if task in own] == own and len(name) < len(other):
            names[other] = name
    return {whole: "all", **names} if names else {}


def listed(items: Iterable[str], most: int = 4) -> str:
    distinct = list(dict.fromkeys(items))
    rest = f"; and {len(distinct) - most} more" if len(distinct) > most else ""
    return "; ".join(distinct[:most]) + rest


def figure(number: float) -> str:
    """Three significant digits, but every digit of a large number."""
    if math.isnan(number):
        return "–"
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:.3g}"


def with_spread(mean: float, deviation: float) -> str:
    return figure(mean) if math.isnan(deviation) else f"{figure(mean)} ± {figure(deviation)}"


def span(low: float, high: float) -> str:
    return "–" if math.isnan(high) else f"{figure(low)} to {figure(high)}"


def share(fraction: float) -> str:
    return "–" if math.isnan(fraction) else f"{fraction:.1%}"


def exact_figure(number: float | None) -> str:
    """A result of calculation, which may be infinite or astronomical. A whole number keeps every digit."""
    if number is None or math.isnan(number):
        return "–"
    if math.isinf(number):
        return "∞"
    return f"{number:,.0f}" if isinstance(number, int) or 999.95 <= abs(number) < 1e9 else f"{number:.4g}"
