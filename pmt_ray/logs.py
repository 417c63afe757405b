"""`estimate` and `compare`: how sure a reward rate is, from rewards that were recorded already."""

import math
import reprlib
from contextlib import ExitStack
from numbers import Real
from typing import Any

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.mixing.difference import difference_apart, difference_paired
from pmt_ray.mixing.rewards import Rewards
from pmt_ray.mixing.trace_rate import TraceRate, after_warm_up, episode_counts, rate_of
from pmt_ray.mixing.trace_times import times_of
from pmt_ray.mixing.views import StepDifferences, part
from pmt_ray.report.comparison import Comparison
from pmt_ray.report.estimate import Estimate
from pmt_ray.report.rate_notes import Wording
from pmt_ray.user_files.rewards import naming
from pmt_ray.user_files.traces import Traces, open_traces

# An episode log can name far more steps than any file could hold, and t_ret walks through each.
_MOST_EPISODE_STEPS = 10**10


def estimate(
    rewards: Any,
    rel_error: float | None = None,
    *,
    epsilon: float | None = None,
    episode_lengths: Any = None,
    column: str | None = None,
    warm_up: int | None = None,
) -> Estimate:
    """Return the reward rate of recorded rewards with its 95% interval, and how many steps it takes to know it.

    The *reward rate* ρ is the long-run mean reward per step. The interval allows for correlation between nearby
    rewards. The result also has the mixing time t_ret: the number of steps after which a running average of the rewards
    stays within ε of ρ. Neither Ray nor torch is loaded.

    Args:
        rewards: One reward for each step. Give an array or Series, a 2-D array with a column for each environment, a
            list of arrays, a DataFrame, a path, or a list of paths. A path may be a Monitor log of Stable-Baselines3,
            or a folder of such logs. Each column or item is a *trace*, the rewards of one environment in order, and
            all traces must come from the same agent and problem.
        rel_error: The error allowed, ε, as a share of the size of the reward rate. It is above 0 and at most 1, and
            the default is 0.1.
        epsilon: ε in units of reward per step, in place of `rel_error`. Use it when the rate is near zero.
        episode_lengths: If `rewards` are the returns of whole episodes, give the episodes' lengths, or the name of the
            column that holds them. A Monitor log does not need this.
        column: The column of a file or DataFrame that holds the rewards. In a CSV file with no header, give its
            number, counting from 1.
        warm_up: How many steps to leave out at the start of each trace. By default a start is left out if it is
            clearly unlike the rest. Give 0 to keep every step.

    Returns:
        The numbers, as attributes. Print the result to see them all.

    Raises:
        InputError: The rewards or an argument cannot be used. The message names the fix.
    """
    return estimate_from(rewards, rel_error, epsilon, episode_lengths, column, warm_up, flags=False)


def compare(
    a: Any,
    b: Any,
    paired: bool = False,
    *,
    episode_lengths: Any = None,
    column: str | None = None,
    warm_up: int | None = None,
) -> Comparison:
    """Return the reward rate of agent A minus that of agent B, with a 95% interval for the difference.

    Args:
        a: The rewards of agent A, in any form that `estimate` takes.
        b: The rewards of agent B.
        paired: Whether the two agents met the same tasks at the same steps. Pairing cancels the luck of that shared
            schedule. It needs as many traces of A as of B, in the same order and, unless they are logs of episodes, of
            the same lengths. Without it, the two are taken to be independent.
        episode_lengths: If the rewards are the returns of whole episodes, give the name of the column of lengths, one
            length for all episodes, or a pair of the lengths for `a` and the lengths for `b`.
        column: The column of a file or DataFrame that holds the rewards.
        warm_up: How many steps to leave out at the start of each trace, as for `estimate`.

    Returns:
        The numbers, as attributes. Print the result to see them with a verdict.

    Raises:
        InputError: The rewards or an argument cannot be used. The message names the fix.
    """
    return compare_from(a, b, paired, episode_lengths, column, warm_up, flags=False)


def estimate_from(
    rewards: Any, rel_error: Any, epsilon: Any, lengths: Any, column: str | None, warm_up: Any, flags: bool
) -> Estimate:
    """With `flags`, messages name the command's options and not Python's arguments."""
    option = Wording(flags).option
    if rel_error is not None and epsilon is not None:
        raise InputError(f"{option('rel_error')} and {option('epsilon')} both set the error. Give only one.")
    if rel_error is not None and not (_is_number(rel_error) and 0 < rel_error <= 1):
        raise _not_allowed(option("rel_error"), rel_error, "a share above 0 and at most 1: 0.1 is 10%")
    if epsilon is not None and not (_is_number(epsilon) and 0 < epsilon < math.inf):
        raise _not_allowed(option("epsilon"), epsilon, "a finite number above 0")

    with open_traces(rewards, column, lengths, flags=flags) as given:
        wording = Wording(flags, given.unit)
        rate = _rate(given.traces, warm_up, wording)
        epsilon = float(epsilon or _share_of_rate(rel_error or 0.1, rate, wording))
        times = times_of(after_warm_up(given.traces, rate.warm_up), rate, epsilon)
    return Estimate.of(given, rate, epsilon, times, wording)


def compare_from(
    a: Any, b: Any, paired: Any, lengths: Any, column: str | None, warm_up: Any, flags: bool
) -> Comparison:
    if not isinstance(paired, int | np.bool_):
        raise _not_allowed("paired", paired, "True or False")
    if lengths is None or isinstance(lengths, str | Real):
        lengths = (lengths, lengths)
    if not isinstance(lengths, list | tuple) or len(lengths) != 2:
        raise InputError("episode_lengths: give a pair, (lengths of a, lengths of b), or the name of a column.")

    with ExitStack() as files:
        sides = []
        for name, rewards, of_side in zip("AB", (a, b), lengths, strict=True):
            with naming(name):
                sides.append(files.enter_context(open_traces(rewards, column, of_side, flags=flags)))
        first, second = sides
        if first.unit != second.unit:
            raise InputError(
                f"A counts {first.unit}s and B counts {second.unit}s, so their rates are in different units. "
                "Give two logs of the same kind."
            )
        wording = Wording(flags, first.unit)
        if paired:
            return _paired(first, second, warm_up, wording)
        rates = []
        for name, side in zip("AB", sides, strict=True):
            with naming(name):
                rates.append(_rate(side.traces, warm_up, wording))
        return Comparison.of(sides, rates, difference_apart(*rates), None, wording)


def _paired(first: Traces, second: Traces, warm_up: Any, wording: Wording) -> Comparison:
    fix = f"or leave out {wording.option('paired')}"
    if len(first.traces) != len(second.traces):
        raise InputError(
            f"A has {len(first.traces)} traces and B has {len(second.traces)}. "
            f"Give a trace of each for every schedule, {fix}."
        )
    pairs = list(zip(first.traces, second.traces, strict=True))
    # An episode log ends where its last whole episode did, so two of one run seldom end together.
    episodes = min(filter(None, (episode_counts(first.traces), episode_counts(second.traces))), key=sum, default=None)
    for one, other in pairs:
        if not episodes and len(one) != len(other):
            raise InputError(
                f"A has a trace of {len(one):,} steps where B has one of {len(other):,}. "
                f"Cut them to the steps that they share, {fix}."
            )
    gaps = _rate([StepDifferences(*pair) for pair in pairs], warm_up, wording, episodes)
    shared = [[part(pair[side], 0, min(map(len, pair))) for pair in pairs] for side in (0, 1)]
    rates = [rate_of(traces, gaps.warm_up) for traces in shared]
    return Comparison.of([first, second], rates, difference_paired(gaps), gaps, wording)


def _rate(traces: list[Rewards], warm_up: Any, wording: Wording, episodes: list[int] | None = None) -> TraceRate:
    option, longest, steps = wording.option("warm_up"), max(map(len, traces)), sum(map(len, traces))
    if warm_up is not None and not (_is_number(warm_up) and warm_up >= 0 and warm_up % 1 == 0):
        raise _not_allowed(option, warm_up, f"a whole number of {wording.unit}s, from 0")
    if warm_up and warm_up >= longest:
        raise InputError(
            f"{option}: {int(warm_up):,} leaves nothing of {wording.count(longest)}. Give a smaller number."
        )
    if (episodes or episode_counts(traces)) and steps > _MOST_EPISODE_STEPS:
        raise InputError(
            f"The episodes' lengths come to {wording.count(steps)}, and the limit is {_MOST_EPISODE_STEPS:,}. "
            "Check that they are lengths, or give a part of the log."
        )
    return rate_of(traces, None if warm_up is None else int(warm_up), episodes)


def _share_of_rate(share: float, rate: TraceRate, wording: Wording) -> float:
    lowest, highest, steps = rate.binned.lowest, rate.binned.highest, rate.binned.steps
    # The variance of rewards that never settle is their trend, and says nothing of whether they cancel.
    noise = max(3 * math.sqrt(rate.found.variance.value / steps) * rate.steady, max(highest, -lowest) / steps)
    if lowest < 0 < highest and abs(rate.rate) < noise:
        raise InputError(
            f"The rewards have both signs, and their rate of {rate.rate:.3g} cannot be told from zero (±{noise:.2g}), "
            f"so a relative error means nothing. Give an absolute error with {wording.option('epsilon')}."
        )
    return share * abs(rate.rate)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _not_allowed(option: str, value: Any, wanted: str) -> InputError:
    shown = f"{value:g}" if isinstance(value, float) else reprlib.repr(value)
    return InputError(f"{option}: {shown} is not allowed. Give {wanted}.")
