"""What a user is told about the rate of their traces: what was cut, why an end is open, and what would close it."""

import math
from dataclasses import dataclass

from pmt_ray.mixing.trace_rate import TraceRate
from pmt_ray.mixing.warm_up import FEWEST_SAMPLES
from pmt_ray.report.words import figure

# The skewness of a mean falls as one over the root of the steps. At this one an end is seldom open.
_SAFE_SKEWNESS = 0.25
_LONG_WARM_UP = 0.3


@dataclass(frozen=True)
class Wording:
    flags: bool  # whether a command was called, and not a function
    unit: str = "step"

    def option(self, name: str) -> str:
        return f"--{name.replace('_', '-')}" if self.flags else name

    def count(self, steps: float) -> str:
        return f"{steps:,.0f} {self.unit}{'s' * (steps >= 1.5)}"

    def about(self, steps: float) -> str:
        return f"about {self.count(float(f'{steps:.2g}'))}" if steps < 1e15 else f"far more {self.unit}s"


def rate_notes(rate: TraceRate, wording: Wording, of_episodes: bool) -> list[str]:
    notes, count = [], len(rate.binned.lengths)
    if rate.warm_up:
        notes.append(
            f"The first {wording.count(rate.warm_up)}{' of each trace' * (count > 1)} are left out as warm-up. "
            f"To keep them, set {wording.option('warm_up')} to 0."
        )
    if of_episodes and not rate.warm_up and rate.steady and 1 < rate.samples < FEWEST_SAMPLES * count:
        notes.append("There are too few episodes to tell whether the rewards are steady. They are taken to be.")
    if rate.found.are_apart:
        notes.append(
            f"The {count} traces differ too much, or change too slowly, to count as more than one sample each. "
            "More traces will narrow the interval, and longer ones may not."
        )
    if rate.found.are_together:
        worth = max(1, count * rate.found.variance.value / rate.found.joint_variance)
        notes.append(
            f"The {count} traces rise and fall together, as on a shared schedule, so they are worth about {worth:.2g}."
        )
    return notes


def rate_warnings(rate: TraceRate, wording: Wording, subject: str = "The rewards") -> list[str]:
    """`subject` names the values, in the plural."""
    long_warm_up = (
        f"The warm-up takes {rate.warm_up / rate.edges[-1]:.0%} of the time. So much may be a few long visits to other "
        "tasks, or a change that still goes on unseen, and the interval allows for neither. Record more to be sure."
    )
    # Where the rewards never settle, the warning about that has the same cause and remedy.
    is_long = rate.steady and rate.is_warm_up_found and rate.warm_up > _LONG_WARM_UP * rate.edges[-1]
    return [long_warm_up] * bool(is_long) + _of_open_ends(rate, wording, subject)


def _of_open_ends(rate: TraceRate, wording: Wording, subject: str) -> list[str]:
    if rate.samples < 2:
        return ["One value has no spread, so the interval is open at both ends. Record 20 or more."]
    if rate.is_all_zero:
        return [
            f"{subject} are all 0, so nothing says how large a rare one may be, and the interval is left open. "
            "Record until ten or more are not 0."
        ]
    if rate.are_episodes_equal:
        return [
            f"All {rate.samples:,} episodes are alike, so nothing says what a rare one pays, and the interval is left "
            f"open. Up to {1 - 0.05 ** (1 / rate.samples):.2%} of episodes may differ. Record until ten or more have."
        ]
    if not rate.steady:
        return [_change(rate, wording, subject)]
    below, above = rate.margins()
    if math.isinf(below + above):
        end, size = ("upper", "high") if math.isinf(above) else ("lower", "low")
        wanted = rate.binned.steps * max(4, (rate.found.error.skewness / _SAFE_SKEWNESS) ** 2)
        return [
            f"The interval has no {end} end: one or two unusually {size} stretches make up nearly all the variance, so "
            f"nothing says how often they come, and steps_needed is unsure too. {wording.about(wanted).capitalize()} "
            "in all would most likely close it."
        ]
    return []


def _change(rate: TraceRate, wording: Wording, subject: str) -> str:
    first, last = rate.first_and_last
    change = f"their rate is {figure(first)} over the first tenth and {figure(last)} over the last"
    opened = "so the interval is open on the side that they moved to"
    if rate.settles_at:
        return (
            f"{subject} settle only after {wording.about(rate.warm_up + rate.settles_at)}: {change}, {opened}. "
            f"Leave out {wording.option('warm_up')} to have that cut."
        )
    return (
        f"{subject} never settle: {change}. An agent that is still learning has no single rate, {opened}. "
        "A trend and a few long visits to tasks can look alike. Record more with the policy frozen, or measure only a "
        f"steady end by setting {wording.option('warm_up')}."
    )
