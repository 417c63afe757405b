"""The result of `estimate`. It imports nothing slow until it is drawn, unlike the rest of the terminal output."""

import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from pmt_ray.mixing.law import steps_needed
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.mixing.trace_rate import TraceRate, episode_counts
from pmt_ray.mixing.trace_times import TraceTimes
from pmt_ray.report.answer import Answer, with_interval
from pmt_ray.report.rate_notes import Wording, rate_notes, rate_warnings
from pmt_ray.report.words import figure, share
from pmt_ray.user_files.traces import Traces

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, kw_only=True)
class Estimate(Answer):
    """What `estimate` returns: a reward rate with its interval, and how many steps it takes to know that rate.

    Below, ε is the error allowed. σ² is the *long-run variance* of the rewards: h times the variance of an average over
    h steps, as h grows. An end of an interval that the rewards cannot bound is *open*. An open end is infinite here and
    `null` in the output of `pmt estimate --json`, and a note says what would close it.

    Attributes:
        reward_rate: ρ, the mean of the rewards after the warm-up.
        reward_rate_low: The lower end of a 95% interval for ρ.
        reward_rate_high: The upper end of that interval.
        steps_needed: How many steps it takes to know ρ to ±ε with 95% confidence, which is 3.84 σ²/ε². It counts the
            steps of all traces together, after the warm-up.
        warm_up: How many steps were left out at the start of each trace.
        steady: False if the rewards that were used change over time, so that they have no single rate.
        epsilon: ε, in units of reward per step.
        t_ret: The number of steps after which a running average stays within ε of ρ, as a mean over every step that the
            average could start from. Past 5,000,000 steps, the mean is over 1,000,000 starts spread along the traces.
        t_ret_low: The lower end of a 95% interval for the t_ret that the same process would give in the long run.
        t_ret_high: The upper end of that interval.
        t_ret_law: 1.8319 σ²/ε², which t_ret approaches as ε shrinks.
        censored: The share of starts whose average was still outside the band when the trace ended. Their t_ret is only
            a lower bound.
        short_horizon: True if a trace is shorter than 50 times t_ret. Then t_ret is noisy, and may be far too low.
        steps: How many steps were read, including the warm-up.
        traces: How many traces were read.
        unit: What the times count. It is "step", or "frame" for the Monitor log of an Atari game.
        method: Always "direct", the paper's Algorithm 1. Here ρ is taken from the same traces as t_ret.
        notes (list[str]): Sentences that say how the input was read, give any warning, and explain each infinite value.
    """

    method: str = "direct"
    steps: int
    traces: int
    unit: str
    warm_up: int
    steady: bool
    reward_rate: float
    reward_rate_low: float
    reward_rate_high: float
    epsilon: float
    steps_needed: float
    t_ret: float
    t_ret_low: float
    t_ret_high: float
    t_ret_law: float
    censored: float
    short_horizon: bool
    _rate: TraceRate = field(compare=False)

    @classmethod
    def of(cls, given: Traces, rate: TraceRate, epsilon: float, times: TraceTimes, wording: Wording) -> "Estimate":
        of_episodes = bool(episode_counts(given.traces))
        notes = [*given.notes, *rate_notes(rate, wording, of_episodes), *_time_notes(rate, times, of_episodes)]
        warnings = rate_warnings(rate, wording)
        if times.short_horizon:
            warnings.append(_short_horizon_warning(times, len(given.traces), wording))
        low, high = rate.interval()
        return cls(
            steps=sum(map(len, given.traces)),
            traces=len(given.traces),
            unit=given.unit,
            warm_up=rate.warm_up,
            steady=rate.steady,
            reward_rate=rate.rate,
            reward_rate_low=low,
            reward_rate_high=high,
            epsilon=epsilon,
            steps_needed=math.inf if rate.is_blind else max(1.0, steps_needed(rate.found.joint_variance, epsilon)),
            **{name: value for name, value in asdict(times).items() if name != "starts"},
            notes=notes + warnings,
            _warnings=len(warnings),
            _rate=rate,
        )

    def plot(self, *, ax: Any = None) -> "Figure":
        """Return a Matplotlib figure of the rewards over time, and of running averages as they settle near the rate.

        Args:
            ax: Your own Matplotlib `Axes` to draw on: a pair for both panels, or one for the first panel alone.
        """
        from pmt_ray.report.trace_figures import estimate_figure

        return estimate_figure(self._rate, self.epsilon, self.t_ret, self.unit, ax)

    def figure_data(self) -> "pd.DataFrame":
        """Return the numbers that `plot` draws. Each row's `measure` says what its `value` is."""
        from pmt_ray.report.trace_figures import estimate_data

        return estimate_data(self._rate, self.epsilon, self.t_ret)

    def _lines(self) -> dict[str, str]:
        units = f"{self.unit}s"
        needed = f"{Wording(False, self.unit).count(self.steps_needed)} in all, to know the rate within epsilon"
        return {
            units.capitalize(): f"{self.steps:,}" + f" in {self.traces:,} traces" * (self.traces > 1),
            "Warm-up": f"{self.warm_up:,} {units}" if self.warm_up else "none cut",
            "Steady": "yes" if self.steady else "no",
            "Reward rate": with_interval(
                self.reward_rate, self.reward_rate_low, self.reward_rate_high, f"a {self.unit}"
            ),
            "Epsilon": figure(self.epsilon),
            "Needed": needed if self.steps_needed < math.inf else "unknown",
            "t_ret": with_interval(
                self.t_ret, self.t_ret_low, self.t_ret_high, self.unit if self.t_ret == 1 else units
            ),
            "By the law": f"{figure(self.t_ret_law)} {units}" if self.t_ret_law < math.inf else "too large to give",
            "Censored": f"{share(self.censored)} of starts",
        }


def _time_notes(rate: TraceRate, times: TraceTimes, of_episodes: bool) -> list[str]:
    notes = []
    if times.starts < rate.binned.steps:
        notes.append(f"t_ret is the mean over {times.starts:,} starts, spread along the whole trace.")
    if times.t_ret == times.t_ret_high == 1 and times.t_ret_law == 0:
        notes.append("The rewards do not vary, so one step gives their rate.")
        if of_episodes and not rate.is_blind:
            notes.append("Every policy may have this rate, as on CartPole. Judge them by their episodes' returns.")
    if math.isinf(times.t_ret_high):
        cause = "there are too few independent stretches to bound it" if rate.steady else "the rewards are not steady"
        notes.append(f"The interval of t_ret has no upper end: {cause}.")
    if math.isinf(times.t_ret_law):
        notes.append("The law has no value, nor has steps_needed: epsilon is so small that they overflow.")
    return notes


def _short_horizon_warning(times: TraceTimes, traces: int, wording: Wording) -> str:
    # Twice the threshold, so that following the advice is likely to clear it.
    wanted = wording.about(2 * SHORT_HORIZON_RATIO * max(times.t_ret, times.t_ret_law))
    return (
        f"Short horizon: {'each' if traces > 1 else 'the'} trace is under {SHORT_HORIZON_RATIO} times its own t_ret, "
        f"so t_ret is noisy and may read far too low. Record {wanted}{' in each' * (traces > 1)}, or allow a larger "
        f"error with {wording.option('rel_error')} or {wording.option('epsilon')}."
    )
