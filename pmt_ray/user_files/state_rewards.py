"""The file of `pmt chain --rewards`: a reward for each state, matched by name where both files have names."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.labels import Labels, comparable, is_numbering, order_of
from pmt_ray.errors import InputError
from pmt_ray.mixing.column_tally import role_of
from pmt_ray.user_files.csv_rows import number_in
from pmt_ray.user_files.matrix_csv import is_label_title, read_number_table
from pmt_ray.user_files.rewards import check_file, naming, open_rewards


class _Named(NamedTuple):
    rewards: NDArray  # of a long file, only the first
    total: int
    labels: Labels | None = None
    is_titled: bool = True


def read_state_rewards(path: Path, states: int, names: Labels | None, notes: list[str]) -> NDArray[np.float64]:
    """A reward for each of the matrix's states, in the matrix's order. `names` are those of its states."""
    if path.suffix.lower() == ".npy":
        with open_rewards(path, None) as (column, _):
            _check_count(path, len(column), states)
            return np.asarray(column[:], np.float64)
    check_file(path)
    with naming(path):
        rewards, total, labels, is_titled = _from_table(path, states, names)
        order = None if labels is None else order_of(labels, names, is_titled, "the rewards")
    _check_count(path, total, states)
    if order is None and labels is not None and not is_numbering(labels):
        notes.append("The rewards name their states, and the matrix does not, so they were taken in their order.")
    return rewards if order is None else rewards[order]


def _check_count(path: Path, count: int, states: int) -> None:
    if count != states:
        header = " If its first line is a header, make that line 'reward'." if count == states + 1 else ""
        raise InputError(
            f"{path} has {count:,} reward(s), and the matrix has {states:,} states. Give one each.{header}"
        )


def _from_table(path: Path, states: int, names: Labels | None) -> _Named:
    from pmt_ray.user_files.table import open_table  # It imports pyarrow, which is slow.

    with ExitStack() as stack:
        try:
            table = stack.enter_context(open_table(path, None, []))
            position = table.choose_rewards()
        except InputError as error:
            return _from_number_table(path, error)
        rewards, total = np.empty(0), 0
        for chunk in table.numbers(position, table.blocks([position])):
            rewards, total = np.append(rewards, chunk)[:states], total + len(chunk)
        if total != states:
            return _Named(rewards, total)
        others = [at for at in range(len(table.names)) if at != position]
        blocks = [columns for _, columns in table.blocks(others)]
    columns = [[str(cell) for block in blocks for cell in block[at].to_pylist()] for at in range(len(others))]

    titles = [table.names[at] for at in others]
    ranked = [(_likeness(title, cells, names), title, cells) for title, cells in zip(titles, columns, strict=True)]
    signs, title, labels = max(ranked, default=((), "", []))
    return _Named(rewards, total, labels if any(signs) else None, bool(is_label_title(title)))


def _likeness(title: str, cells: list[str], names: Labels | None) -> tuple[bool, ...]:
    """The signs that a column names the states, from the surest down."""
    given, wanted = map(set, comparable(cells, names or range(len(cells))))
    is_text = len(given) == len(cells) and any(number_in(cell) is None for cell in cells)
    is_alike = len(given) == len(cells) < 2 * len(given & wanted) and not is_numbering(cells)
    return is_alike and is_text, bool(is_label_title(title)), is_text, is_alike, role_of(title) == "index"


def _from_number_table(path: Path, unclear: InputError) -> _Named:
    """The rewards of a file with no column named for them, which must be its one line or one column of numbers."""
    if path.suffix.lower() != ".parquet":
        values, _, rows, columns = read_number_table(path, thousands=",")
        if 1 in values.shape:
            return _Named(values.ravel(), values.size, columns if len(values) == 1 else rows)
    if "--column" in str(unclear):  # which pmt chain does not have
        raise InputError("it is not clear which column holds the rewards. Give that one the header 'reward'.")
    raise unclear
