"""Stable-Baselines3's Monitor logs: their folders, their first line, and a last line that is still being written."""

import csv
import io
import math
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.user_files.columns import is_monitor
from pmt_ray.user_files.csv_header import find_layout
from pmt_ray.user_files.csv_rows import HEAD_LINES, open_csv, rows_of

ENDING = "monitor.csv"
_BARE_ROW = r"[-+.\de]+,\d+,[-+.\de]+(,.*)?\s*"


@dataclass(frozen=True)
class Log:
    """One file's episodes, and what a Monitor's first line and clock say about them."""

    episodes: Episodes | None  # None until one has finished
    env_id: str | None = None  # "None" where the log's first line has no name for it
    began: float = math.nan
    ended: float = math.nan


def monitor_files(folder: Path) -> list[Path]:
    """The Monitor logs in a folder. They must be of one run's environments, so their names differ only by a number."""
    paths = sorted(path for path in folder.glob(f"*{ENDING}") if not path.name.startswith("._"))  # macOS's own
    if not paths:
        below = next((path.parent for depth in (1, 2) for path in folder.glob("*/" * depth + f"*{ENDING}")), None)
        fix = f"Name a folder that does, such as {below}." if below else "Name the files of rewards themselves."
        raise InputError(f"{folder}: this is a folder, and it holds no *{ENDING} file. {fix}")
    first, *others = {re.sub(r"\d+", "0", path.name): path.name for path in reversed(paths)}.values()
    if others:
        raise InputError(
            f"{folder}: {others[0]} and {first} differ by more than a number, so they may be of training and of "
            "evaluation, or of different agents. Name the files that belong together."
        )
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def is_monitor_file(path: Path, column: str | None) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:  # Its reader names any fault.
        head = [file.readline(2000) for _ in range(HEAD_LINES)]
    is_bare = column is None and _is_bare(path, head)
    return is_bare or any(is_monitor(re.findall(r"\w+", line)) for line in head)


def _is_bare(path: Path, lines: list[str]) -> bool:
    """Whether this is a Monitor log with no header, as override_existing=False writes even to a new file."""
    return path.name.endswith(ENDING) and all(re.fullmatch(_BARE_ROW, line) for line in lines[:1] if line)


def read_log(path: Path, column: str | None, lengths: str | None, notes: list[str]) -> Log:
    """The episodes in a text file, whether or not Monitor wrote it."""
    # These import pyarrow, which is slow and which a .npy file does not need.
    from pmt_ray.user_files.csv_file import LARGEST_CSV_BYTES, CsvTable
    from pmt_ray.user_files.episode_table import table_episodes
    from pmt_ray.user_files.table import loose_column

    with open_csv(path, LARGEST_CSV_BYTES, ".parquet") as (file, separator):
        lines = _whole_lines(file.readlines(), separator, notes)
    # Not as JSON: a spreadsheet splits that line into cells, and doubles its quotes.
    head = "".join(line for line in lines[:HEAD_LINES] if re.match(r'"?#\s?\{', line))
    env_id = found[1] if (found := re.search(r'env_id"+:[ "]*([^"}]+)', head)) else None
    began = float(found[1]) if (found := re.search(r't_start"+: *(\d+\.?\d*)', head)) else math.nan
    rows = list(islice(rows_of(lines, separator), 2))
    if all(is_monitor(cells) for _, cells in rows):
        return Log(None, env_id)
    if _is_bare(path, lines):
        column, lengths = column or "1", lengths or "2"
    text = io.StringIO("".join(lines))
    # The header is known by a name in it. With no header, a column 2 shows that "20,10" is not one decimal.
    table = CsvTable(text, find_layout(text, separator, column if column == "2" else lengths or "l"), None, notes)
    episodes = table_episodes(table, column, lengths, notes)
    clock = np.fmax.reduce(loose_column(table, table.names.index("t"))) if "t" in table.names else math.nan
    return Log(episodes, env_id, began, began + clock)


def _whole_lines(lines: list[str], separator: str, notes: list[str]) -> list[str]:
    """The lines, without a last one that is cut short.

    Such a line has no line end, and has an open quote or fewer cells than the row before.
    """
    if lines and not lines[-1].endswith("\n"):
        rows = filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True))
        with suppress(csv.Error, ValueError):  # The table will name the fault.
            before, last = deque(rows, 2)
            if lines[-1].strip() and (len(last) < len(before) or "".join(lines).count('"') % 2):
                notes.append("The last line is cut short, as when a log is still being written, and was left out.")
                return lines[:-1]
    return lines


def unit_of(env_id: str, notes: list[str]) -> str:
    """What a log's lengths count on this environment: "step" or "frame"."""
    if re.search(r"NoFrameskip-v[04]$", env_id):
        notes.append(
            f"On {env_id}, make_atari_env puts Monitor under the frame skip and the reward clipping. So lengths are "
            "frames, usually 4 to an agent's step, and returns are unclipped. The results are in frames."
        )
        return "frame"
    if re.search(r"^ALE/|Deterministic-v[04]$", env_id):
        notes.append(
            f"{env_id} skips frames by itself, unless it is told not to, and the lengths count its own steps. "
            "make_atari_env puts Monitor under any further frame skip, and under the reward clipping."
        )
    if env_id == "None":
        notes.append(
            "The log does not name its environment. If VecMonitor wrote it, one trace holds all the environments' "
            "episodes in the order in which they ended, and counts their steps together."
        )
    return "step"
