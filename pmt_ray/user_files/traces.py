"""From whatever a user has in hand to traces of one process, with sentences that say how it was read."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from pmt_ray.errors import InputError
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.rewards import Rewards, chunks
from pmt_ray.user_files.arrays import episode_arrays, is_list, step_arrays
from pmt_ray.user_files.logs import read_logs

_WITHIN = "An episode log cannot show what happens within an episode, so each return is spread evenly over its steps."


@dataclass(frozen=True)
class Traces:
    traces: list[Rewards]  # 1 or more, none empty, all finite; all of steps or all `Episodes`
    notes: list[str]
    unit: str  # what a trace's length counts: "step" or "frame"


@contextmanager
def open_traces(
    rewards: Any, column: str | None = None, lengths: Any = None, *, flags: bool = False
) -> Iterator[Traces]:
    """The traces in `rewards`, which can be read until the block ends.

    With `flags`, messages name the command's options, and not Python's arguments.
    """

    def worded(text: str) -> str:
        return text if flags else text.replace(" --column", " column=").replace(" --lengths", " episode_lengths=")

    with ExitStack() as files:
        notes: list[str] = []
        try:
            named, unit = _read(rewards, None if column is None else str(column), lengths, files, notes)
            _check(named)
        except InputError as error:
            raise InputError(worded(str(error))) from None
        traces = [trace for _, trace in named]
        notes += [_WITHIN] * isinstance(traces[0], Episodes)
        yield Traces(traces, list(map(worded, dict.fromkeys(notes))), unit)


def _read(
    rewards: Any, column: str | None, lengths: Any, files: ExitStack, notes: list[str]
) -> tuple[list[tuple[str, Rewards]], str]:
    """Each trace with its name in messages, and what their lengths count."""
    items = rewards if is_list(rewards) else [rewards]
    kinds = {_is_log(item) for item in {type(item): item for item in items}.values()}
    if kinds == {True}:
        if not isinstance(lengths, str | None):
            raise InputError("For a file or a DataFrame, give --lengths the name of a column. Or give two arrays.")
        return read_logs(items, column, lengths, files, notes)
    if True in kinds:
        raise InputError("rewards: the list holds text, paths or tables among numbers or arrays. Give only one kind.")
    if column is not None or isinstance(lengths, str):
        fix = "Leave out --column" if column is not None else "Give --lengths an array, with a length for each return"
        raise InputError(f"rewards: an array has no named columns. {fix}.")
    traces = step_arrays(rewards, notes) if lengths is None else episode_arrays(rewards, lengths, notes)
    return [(f"trace {at} (from 0)", trace) for at, trace in enumerate(traces)], "step"


def _is_log(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or hasattr(type(value), "columns")


def _check(named: list[tuple[str, Rewards]]) -> None:
    """Refuse a mixture of steps and episodes, and any reward that is not finite."""
    kinds = {isinstance(trace, Episodes): name for name, trace in reversed(named)}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} holds episodes and {kinds[False]} holds steps, which cannot be pooled. Give only one kind."
        )
    # Here the place of a bad reward is still known as the user knows it.
    for name, trace in named if False in kinds else []:
        try:
            for _ in chunks(trace):
                pass
        except InputError as error:
            raise InputError(name + str(error).removeprefix("rewards") if named[1:] else str(error)) from None
