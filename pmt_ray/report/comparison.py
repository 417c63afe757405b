"""The result of `compare`. It imports nothing slow until it is drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pmt_ray.mixing.difference import RateDifference
from pmt_ray.mixing.trace_rate import TraceRate, episode_counts
from pmt_ray.report.answer import Answer, with_interval
from pmt_ray.report.rate_notes import Wording, rate_notes, rate_warnings
from pmt_ray.report.words import figure
from pmt_ray.user_files.traces import Traces

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Answer):
    """What `compare` returns: the reward rate of agent A minus that of agent B, with its interval.

    An end of the interval that the rewards cannot bound is infinite here, and `null` in the output of
    `pmt compare --json`.

    Attributes:
        reward_rate_a: The mean reward per step of A.
        reward_rate_b: The mean reward per step of B.
        difference: The rate of A minus the rate of B.
        difference_low: The lower end of a 95% interval for the difference. A is ahead if this is above 0.
        difference_high: The upper end of that interval. B is ahead if this is below 0.
        steps_needed: How many steps of each agent make the interval just leave out 0, if the true difference is the
            measured one. That many steps tell the agents apart half of the time, and twice as many do so four times in
            five.
        warm_up_a: How many steps were left out at the start of each trace of A.
        warm_up_b: How many steps were left out at the start of each trace of B.
        steady: False if the rewards of either agent change over time. If the two are paired, it is False if their
            difference changes.
        paired: Whether the two were compared step by step.
        unit: What the times count. It is "step", or "frame" for Monitor logs of an Atari game.
        notes (list[str]): Sentences that say how the input was read, give any warning, and explain each infinite value.
    """

    paired: bool
    unit: str
    steady: bool
    reward_rate_a: float
    reward_rate_b: float
    warm_up_a: int
    warm_up_b: int
    difference: float
    difference_low: float
    difference_high: float
    steps_needed: float
    _rates: Sequence[TraceRate] = field(compare=False)

    @classmethod
    def of(
        cls,
        sides: Sequence[Traces],
        rates: Sequence[TraceRate],
        found: RateDifference,
        gaps: TraceRate | None,
        wording: Wording,
    ) -> "Comparison":
        """`gaps` is the rate of the step-by-step differences, if the two are paired."""
        of_episodes = [bool(episode_counts(side.traces)) for side in sides]
        notes = _by_side(*(side.notes for side in sides))
        if gaps:
            notes += rate_notes(gaps, wording, any(of_episodes))
            if any(len(one) != len(other) for one, other in zip(sides[0].traces, sides[1].traces, strict=True)):
                notes.append("Each pair of logs is compared for as long as both last.")
            if gaps.steady and not all(rate.steady for rate in rates):
                notes.append("The rewards change over time, but their difference is steady.")
            warnings = rate_warnings(gaps, wording, "The differences")
        else:
            notes += _by_side(
                *(rate_notes(rate, wording, is_so) for rate, is_so in zip(rates, of_episodes, strict=True))
            )
            warnings = _by_side(*(rate_warnings(rate, wording) for rate in rates))
        if not found.difference:
            notes.append("The two rates are equal, so no number of steps would tell them apart.")
        return cls(
            paired=gaps is not None,
            unit=wording.unit,
            steady=gaps.steady if gaps else all(rate.steady for rate in rates),
            reward_rate_a=rates[0].rate,
            reward_rate_b=rates[1].rate,
            warm_up_a=rates[0].warm_up,
            warm_up_b=rates[1].warm_up,
            difference=found.difference,
            difference_low=found.difference - found.below,
            difference_high=found.difference + found.above,
            steps_needed=found.steps_needed,
            notes=notes + warnings,
            _warnings=len(warnings),
            _rates=rates,
        )

    def plot(self, *, ax: Any = None) -> "Figure":
        """Return a Matplotlib figure of both agents' rewards over time, and of their difference with its interval.

        Args:
            ax: Your own Matplotlib `Axes` to draw on: a pair for both panels, or one for the first panel alone.
        """
        from pmt_ray.report.trace_figures import comparison_figure

        return comparison_figure(self._rates, self.difference, self.difference_low, self.difference_high, self.unit, ax)

    def figure_data(self) -> "pd.DataFrame":
        """Return the numbers that `plot` draws. Each row's `measure` says what its `value` is."""
        from pmt_ray.report.trace_figures import comparison_data

        return comparison_data(self._rates, self.difference, self.difference_low, self.difference_high)

    def _lines(self) -> dict[str, str]:
        each = f"a {self.unit}"
        verdict = "A is ahead" if self.difference_low > 0 else "B is ahead" if self.difference_high < 0 else None
        needed = f"{Wording(False, self.unit).count(self.steps_needed)} of each, to see a difference of this size"
        return {
            "Rate of A": f"{figure(self.reward_rate_a)} {each}",
            "Rate of B": f"{figure(self.reward_rate_b)} {each}",
            "Paired": "yes" if self.paired else "no",
            "Steady": "yes" if self.steady else "no",
            "A less B": with_interval(self.difference, self.difference_low, self.difference_high, each),
            "Verdict": verdict or "these rewards cannot tell them apart",
            "Needed": needed if self.steps_needed < math.inf else "unknown",
        }


def _by_side(of_a: list[str], of_b: list[str]) -> list[str]:
    """What holds for both stands once."""
    only = [
        f"{name}: {note}"
        for name, own, other in (("A", of_a, of_b), ("B", of_b, of_a))
        for note in own
        if note not in other
    ]
    return [note for note in of_a if note in of_b] + only
