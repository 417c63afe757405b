"""What `pmt estimate` prints. It imports nothing slow, unlike the rest of the terminal output."""

import json
import math
from dataclasses import asdict

from pmt_ray.mixing.single_trace import TraceEstimate
from pmt_ray.mixing.summary import SHORT_HORIZON_RATIO
from pmt_ray.report.words import figure, share


def print_estimate(estimate: TraceEstimate, file_notes: list[str], as_json: bool) -> None:
    notes = [*file_notes, *_notes(estimate)]
    warnings = [_short_horizon_warning(estimate)] if estimate.short_horizon else []
    if as_json:
        values = {key: value if math.isfinite(value) else None for key, value in asdict(estimate).items()}
        del values["starts"]
        print(json.dumps({"method": "direct", **values, "notes": notes + warnings}, allow_nan=False))
        return
    high = f"to {figure(estimate.t_ret_high)}" if math.isfinite(estimate.t_ret_high) else "or more"
    law = f"{figure(estimate.t_ret_law)} steps" if math.isfinite(estimate.t_ret_law) else "too large to give"
    print(f"Steps:       {estimate.steps:,}")
    print(f"Reward rate: {figure(estimate.reward_rate)} a step")
    print(f"Epsilon:     {figure(estimate.epsilon)}")
    print(f"t_ret:       {figure(estimate.t_ret)} steps (95% interval: {figure(estimate.t_ret_low)} {high})")
    print(f"By the law:  {law}")
    print(f"Censored:    {share(estimate.censored)} of starts")
    for note in notes:
        print(f"Note: {note}")
    for warning in warnings:
        print(f"Warning: {warning}")


def _notes(estimate: TraceEstimate) -> list[str]:
    notes = []
    if estimate.starts < estimate.steps:
        notes.append(f"t_ret is the mean over {estimate.starts:,} starts, spread along the whole trace.")
    if estimate.t_ret == estimate.t_ret_high == 1 and estimate.t_ret_law == 0:
        notes.append("The rewards do not vary, so one step gives their rate.")
    if math.isinf(estimate.t_ret_high):
        notes.append("The interval has no upper end: the trace holds too few independent stretches to bound t_ret.")
    if math.isinf(estimate.t_ret_law):
        notes.append("The law has no value: epsilon is so small that it overflows.")
    return notes


def _short_horizon_warning(estimate: TraceEstimate) -> str:
    # Twice the threshold, so that following the advice is likely to clear it.
    wanted = 2 * SHORT_HORIZON_RATIO * max(estimate.t_ret, estimate.t_ret_law)
    record = f"about {figure(float(f'{wanted:.2g}'))}" if wanted < 1e15 else "far more"
    return (
        f"Short horizon: the trace is under {SHORT_HORIZON_RATIO} times its own t_ret, so t_ret is noisy and may read "
        f"far too low. Record {record} steps, or allow a larger error with --rel-error or --epsilon."
    )
