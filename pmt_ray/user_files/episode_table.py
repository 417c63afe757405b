"""Reading a table that has a row for each episode, and checking by its other columns that it is one trace."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.column_tally import role_of
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.row_evidence import is_an_average
from pmt_ray.user_files.arrays import checked_episodes
from pmt_ray.user_files.columns import choose_column, is_monitor
from pmt_ray.user_files.table import Table, loose_column

_ROW_LABELS = ("", "Unnamed: 0", "__index_level_0__")
_FEWEST_ROWS = 10  # to judge a column by
_OR_RENAME = "If each row is the next episode all the same, rename that column."


def table_episodes(table: Table, column: str | None, lengths: str | None, notes: list[str]) -> Episodes:
    """The table's episodes. `column` and `lengths` name the columns of their returns and of their lengths."""
    names = table.names
    if is_monitor(names):
        column, lengths = column or "r", lengths or "l"
    lengths_at = choose_column(names, lengths, (), "--lengths")
    returns_at = choose_column(names, column, (*_ROW_LABELS, names[lengths_at]))
    if returns_at == lengths_at:
        raise InputError(f"column {names[returns_at]!r} cannot be both returns and lengths. Give --column another.")
    for name in filter(is_an_average, (names[returns_at], names[lengths_at])):
        raise InputError(
            f"by its name, column {name!r} is an average, and not of one whole episode. "
            f"Log each episode's own return and length, as Stable-Baselines3's Monitor does. {_OR_RENAME}"
        )
    places = [rows for rows, _ in table.blocks([returns_at])]
    if not places:
        raise InputError("it holds no episodes. Give a row for each.")
    returns, sizes = (np.concatenate([*table.numbers(at, table.blocks([at]))]) for at in (returns_at, lengths_at))
    notes.append(f"The returns are column {names[returns_at]!r}, and the lengths are column {names[lengths_at]!r}.")
    _refuse_counter(names[lengths_at], sizes)
    episodes = checked_episodes(returns, sizes, notes, table.place, rows := np.concatenate(places))
    for at in range(len(names)):
        if at not in (returns_at, lengths_at):
            notes += (
                f"Mind that {doubt}. They were read in order, as one trace." for doubt in _doubts(table, at, rows)
            )
    return episodes


def _refuse_counter(name: str, lengths: NDArray[np.float64]) -> None:
    rises = np.diff(lengths)
    if len(lengths) >= _FEWEST_ROWS and ((rises > 0).all() or (rises == 1).mean() > 0.75):
        raise InputError(
            f"column {name!r} counts up, so it does not hold each episode's length. Give --lengths a column that "
            "does or, if each row is a step, leave it out."
        )


def _doubts(table: Table, position: int, places: NDArray[np.int64]) -> Iterator[str]:
    """Signs in one column that the rows are not one environment's episodes in order. A sure sign is refused."""
    name = table.names[position]
    role = "clock" if name.lower() == "t" and is_monitor(table.names) else role_of(name)
    if role not in ("run", "env", "episode", "clock") and name != "index":
        return
    rises = np.diff(loose_column(table, position))
    changes, falls = np.abs(rises) > 0, rises < 0
    if not changes.any():
        return

    def first(moves: NDArray[np.bool_]) -> str:
        return table.place.format(places[moves.argmax() + 1])

    if role == "run" and changes.mean() <= 0.25:  # and not a seed for each episode, or workers in turn
        raise InputError(
            f"column {name!r} changes at {first(changes)}, so the rows are of several runs. "
            f"Give the rows of each run as a table of their own. {_OR_RENAME}"
        )
    if role == "episode" and len(places) >= _FEWEST_ROWS and changes.mean() <= 0.5:
        raise InputError(
            f"column {name!r} repeats, so the rows are steps, or episodes of several environments. "
            f"Leave out --lengths, or give each environment a table of its own. {_OR_RENAME}"
        )
    if role == "env" or (role == "run" and (not changes.all() or "seed" not in name.lower())):
        yield f"column {name!r} changes at {first(changes)}: the episodes may be of several environments"
    elif role == "clock" and falls.any():
        yield f"the time goes back at {first(falls)}: the episodes are of several runs, or have been reordered"
    elif name == "index" and (rises <= 0).any():  # load_results numbers each file's episodes there
        yield "load_results has merged several environments' episodes, which the folder itself would keep apart"
    elif role == "episode" and (odd := (rises != 1) & (rises == np.rint(rises))).any():
        yield f"column {name!r} does not count by ones at {first(odd)}: episodes may be missing, or of several runs"
