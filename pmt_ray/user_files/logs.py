"""Reading files, folders and DataFrames as traces, and checking that they belong together."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.mixing.rewards import Rewards
from pmt_ray.user_files.columns import is_monitor
from pmt_ray.user_files.monitor import ENDING, Log, is_monitor_file, monitor_files, read_log, unit_of
from pmt_ray.user_files.rewards import TEXT_EXTENSIONS, check_file, naming, step_traces

_NO_EPISODE = "A log with no finished episode was left out."


def read_logs(
    items: Sequence[Any], column: str | None, lengths: str | None, files: ExitStack, notes: list[str]
) -> tuple[list[tuple[str, Rewards]], str]:
    """Each trace with its name in messages, and what their lengths count: "step" or "frame"."""
    named: list[tuple[str, Rewards]] = []
    logs: dict[str, Log] = {}
    own_notes: dict[str, list[str]] = {}
    for name, source in (sources := _sources(items)).items():
        own = own_notes[name] = []
        if isinstance(source, Path):
            found = _read_file(source, column, lengths, files, own)
        else:
            with naming(name):
                found = _read_frame(source, column, lengths, own)
        if isinstance(found, Log):
            logs[name] = found
            if found.episodes is None:
                own[:] = [_NO_EPISODE]
            found = [] if found.episodes is None else [found.episodes]
        named += [(f"{name}, trace {at} (from 0)" if found[1:] else name, one) for at, one in enumerate(found)]
    if not named:
        raise InputError(f"{next(iter(sources))}: no episode has finished yet. Let the environment run for longer.")
    notes += _merged(own_notes, read=len({name for name in sources if name not in logs or logs[name].episodes}))
    notes += _doubts(logs)
    if logs and (env_id := _one_environment(logs)):
        return named, unit_of(env_id, notes)
    if logs and lengths in (None, "l"):
        notes.append("The log has lost its environment's name. On Atari, Monitor's lengths are usually frames.")
    return named, "step"


def _sources(items: Sequence[Any]) -> dict[str, Any]:
    """Each file or DataFrame, by its name in messages."""
    sources: dict[str, Any] = {}
    seen: dict[Any, str] = {}
    for at, item in enumerate(items):
        if hasattr(item, "columns"):
            found = [(f"table {at} (from 0)" if len(items) > 1 else "rewards", item, id(item))]
        else:
            paths = monitor_files(path) if (path := Path(item).expanduser()).is_dir() else [path]
            found = [(str(path), path, _identity(path)) for path in paths]
        for name, source, identity in found:
            if identity in seen:
                twice = "is given twice" if seen[identity] == name else f"is the same as {seen[identity]}"
                raise InputError(f"{name} {twice}, and would pass for more evidence than it is. Give it once.")
            sources[name], seen[identity] = source, name
    return sources


def _identity(path: Path) -> Any:
    """A value that is the same for a file and for any link to it."""
    if not (path.name.endswith(ENDING) and path.is_file()):  # Monitor may not have written to it yet.
        check_file(path)
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _read_file(
    path: Path, column: str | None, lengths: str | None, files: ExitStack, notes: list[str]
) -> Log | Sequence[Rewards]:
    extension = path.suffix.lower()
    with naming(path):
        if extension in TEXT_EXTENSIONS and (lengths is not None or is_monitor_file(path, column)):
            return read_log(path, column, lengths, notes)
        if extension == ".npy" and lengths is not None:
            raise InputError("a .npy file has no named columns. Save returns and lengths as two columns of a .csv.")
        if extension == ".parquet":
            # These import pyarrow, which is slow and which a .npy file does not need.
            from pmt_ray.user_files.episode_table import table_episodes
            from pmt_ray.user_files.parquet_file import open_parquet

            with open_parquet(path, column, notes) as table:
                if lengths is not None or is_monitor(table.names):
                    return Log(table_episodes(table, column, lengths, notes))
    traces, said = step_traces(path, column, files, several=True)
    notes += said
    return traces


def _read_frame(frame: Any, column: str | None, lengths: str | None, notes: list[str]) -> Log | Sequence[Rewards]:
    from pmt_ray.user_files.episode_table import table_episodes
    from pmt_ray.user_files.parquet_file import frame_table
    from pmt_ray.user_files.table import step_rewards

    if not len(frame):
        raise InputError("the table has no rows. Give one for each step or episode.")
    table = frame_table(frame, column, notes)
    if lengths is not None or is_monitor(table.names):
        return Log(table_episodes(table, column, lengths, notes))
    if column is None and table.names[:2] == ["0", "1"]:
        raise InputError("its columns are numbered. If each is an environment, give its .to_numpy(), or else --column.")
    return [np.concatenate([*step_rewards(table, notes)])]


def _one_environment(logs: dict[str, Log]) -> str | None:
    """The environment that the logs name, if any does. Logs of different ones are refused."""
    names = {log.env_id: name for name, log in logs.items() if log.env_id}
    if len(names) > 1:
        which = " and ".join(f"{name} is of {env_id}" for env_id, name in list(names.items())[:2])
        raise InputError(f"{which}, so they are not traces of one process. Name the files of one environment.")
    return next(iter(names), None)


def _doubts(logs: dict[str, Log]) -> Iterator[str]:
    """Notes on signs that the logs are not all of one run."""
    mentions = {name: len(re.findall(r"(?<![a-z])(?:eval|test)", name.lower())) for name in logs}
    if tested := [name for name in logs if mentions[name] > min(mentions.values())]:
        yield f"Mind that, by its name, {tested[0]} is of evaluation, unlike some others. They were pooled."
    latest = {Path(name).parent: name for name in sorted(logs, key=lambda name: np.nan_to_num(logs[name].began))}
    # A run with fewer environments than the one before leaves some of its files in place.
    for name, log in logs.items():
        if log.ended < logs[later := latest[Path(name).parent]].began:
            yield f"Mind that {name} ended before {later} began, so they may be of different runs. They were pooled."
            return


def _merged(own_notes: dict[str, list[str]], read: int) -> Iterator[str]:
    """Each note once. One that is not the same for all the `read` sources says which it is about."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for name, notes in own_notes.items():
        for note in notes:
            alike.setdefault(re.sub(r"(?<=line )\d+|(?<=row )\d+", "", note), []).append((name, note))
    for (name, note), *others in alike.values():
        if len(others) + 1 == read and all(other == note for _, other in others) and note != _NO_EPISODE:
            yield note
        else:
            yield f"{note} That is in {name}{f', and likewise in {len(others)} more' if others else ''}."
