"""How numbers and lists are written for a reader. It imports nothing slow, as `pmt estimate` needs it."""

import math
from collections.abc import Callable, Iterable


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


def with_margin(mean: float, half_width: float) -> str:
    if math.isnan(mean):
        return "–"
    return f"{mean:z.3f}" if math.isnan(half_width) else f"{mean:z.3f} ± {half_width:.3f}"


def with_margin_at_any_scale(mean: float, half_width: float) -> str:
    """For a user's own rewards, where three decimals could be too few or too many."""
    size = max(abs(mean), 0 if math.isnan(half_width) else half_width)
    return (with_margin if size < 1e-12 or 0.01 <= size < 100 else with_spread)(mean, half_width)


def span(low: float, high: float, write: Callable[[float], str] = figure) -> str:
    """An interval, in which an infinite end is open."""
    if math.isnan(high):
        return "–"
    if math.isinf(low):
        return "unbounded" if math.isinf(high) else f"{write(high)} or less"
    return f"{write(low)} or more" if math.isinf(high) else f"{write(low)} to {write(high)}"


def share(fraction: float) -> str:
    return "–" if math.isnan(fraction) else f"{fraction:.1%}"


def exact_figure(number: float | None) -> str:
    """A result of calculation, which may be infinite or astronomical. A whole number keeps every digit."""
    if number is None or math.isnan(number):
        return "–"
    if math.isinf(number):
        return "∞"
    return f"{number:,.0f}" if isinstance(number, int) or 999.95 <= abs(number) < 1e9 else f"{number:.4g}"


def in_words(items: Iterable[str], last: str = "and") -> str:
    """For example "a, b and c", with each item once."""
    *others, final = dict.fromkeys(items) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def with_ends(value: float, low: float, high: float, write: Callable[[float], str] = figure) -> str:
    """For example "120 (95 to 160)"."""
    return write(value) if math.isnan(value) or math.isnan(high) else f"{write(value)} ({span(low, high, write)})"


def digits_to_tell_apart(value: float, low: float, high: float) -> Callable[[float], str]:
    """A way to write numbers, with as many digits as it takes to tell an interval's ends from its value."""
    nearest = min((abs(end - value) for end in (low, high) if end != value), default=math.inf)
    if 1e-12 < nearest < abs(value) / 100:
        return f"{{:,.{max(0, 1 - math.floor(math.log10(nearest)))}f}}".format
    return figure
