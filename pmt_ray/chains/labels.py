"""The names that a user's table gives its states. They are compared before row i is taken to be state i."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from pmt_ray.errors import InputError

Labels = Sequence[Any]


def keys(labels: Iterable[Any]) -> list[str]:
    """The labels in a form to compare, in which 1, '1' and 1.0 are equal.

    So are 'Very good' and R's 'very.good', unless both are among the labels.
    """
    exact = [re.sub(r"^(-?\d+)[.,]0*$", r"\1", str(label).strip()) for label in labels]
    folded = [re.sub(r"(?<=\w)[ /-]", ".", key.casefold()) for key in exact]
    return folded if len(set(folded)) == len(set(exact)) else exact


def is_numbering(labels: Labels) -> bool:
    return keys(labels) in (keys(range(len(labels))), keys(range(1, len(labels) + 1)))


def comparable(first: Labels, second: Labels) -> tuple[list[str], list[str]]:
    """The `keys` of both. If they share none, each side loses what its labels have in common, as in V1 or to_sun."""
    ours, theirs = keys(first), keys(second)
    if set(ours).isdisjoint(theirs) and set(cores := _cores(ours)) & set(other_cores := _cores(theirs)):
        return cores, other_cores
    return ours, theirs


def _cores(names: list[str]) -> list[str]:
    """The names without the start and the end that they share. Digits are kept, so s10 and s11 are 10 and 11."""
    for _ in ("the start", "the end"):
        letters = enumerate(zip(*names, strict=False))
        shared = next((at for at, same in letters if len(set(same)) > 1 or same[0].isdigit()), 0)
        names = [name[shared:][::-1] for name in names]
    return names


def state_names(rows: Labels | None, columns: Labels | None) -> Labels | None:
    """The names on which a matrix's rows and columns agree. A side that is only numbered names nothing."""
    if rows is None or columns is None:
        return columns if rows is None else rows
    of_rows, of_columns = comparable(rows, columns)
    are_both_counts = is_numbering(of_rows) and is_numbering(of_columns) and set(keys(rows)).isdisjoint(keys(columns))
    if (are_both_counts or set(of_rows).isdisjoint(of_columns)) and (is_numbering(rows) or is_numbering(columns)):
        return columns if is_numbering(rows) else rows
    if fault := _difference(rows, columns, "a row", "a column"):
        raise InputError(
            f"its rows and its columns name different states: {fault}. "
            "Give each state one row and one column, under the same name."
        )
    if of_rows != of_columns:
        raise InputError(
            "its rows and its columns name the states in different orders. Put both in the same order, "
            "as table[table.index] does in pandas."
        )
    return rows


def order_of(labels: Labels, states: Labels | None, is_titled: bool, what: str) -> list[int] | None:
    """Where each state is among `labels`. None if they cannot be compared, and their own order is all there is.

    Numbers with no title, such as 'state', may be an index that is left over from sorting.
    """
    given, wanted = comparable(labels, states or [])
    are_unlike = set(given).isdisjoint(wanted)
    if is_numbering(labels) and (are_unlike or (not is_titled and set(given) != set(wanted))):
        return None
    if states is None or (are_unlike and is_numbering(states)):
        return _by_number(labels, is_titled, what)
    if fault := _difference(labels, states, f"in {what}", "in the matrix"):
        raise InputError(f"{what} and the matrix name different states: {fault}. Name each once in both, or name none.")
    places = {key: at for at, key in enumerate(given)}
    return [places[key] for key in wanted]


def _by_number(labels: Labels, is_titled: bool, what: str) -> list[int] | None:
    numbers = keys(labels)
    order = sorted(range(len(numbers)), key=lambda at: (len(numbers[at]), numbers[at]))
    if not all(map(str.isdecimal, numbers)) or order == sorted(order):
        return None
    if not is_titled or not is_numbering([numbers[at] for at in order]):
        raise InputError(
            f"the labels of {what} are numbers out of order. Sort by them if they are the states, or else drop them."
        )
    return order


def _difference(first: Labels, second: Labels, in_first: str, in_second: str) -> str:
    faults, (ours, theirs) = [], comparable(first, second)
    for labels, own, other, where in ((first, ours, set(theirs), in_first), (second, theirs, set(ours), in_second)):
        counts = Counter(own)
        for label, key in zip(labels, own, strict=True):
            if key not in other or counts[key] > 1:
                faults.append(f"{str(label)[:40]!r} is {where + ' twice' if key in other else 'only ' + where}")
                break
    return ", and ".join(faults)


def frame_states(table: Any) -> Labels | None:
    """The states of a pandas DataFrame that has a row for each state, or for each state and then action."""
    if not hasattr(table, "iloc") or table.ndim != 2:
        return None
    rows, columns = list(table.index), list(table.columns)
    if table.index.nlevels > table.columns.nlevels:
        rows = [state for state, _ in groupby(table.index.droplevel(-1))]
        if len(rows) != len(columns) or {*table.index.get_level_values(-1)} == {*columns} != {*rows}:
            raise InputError("the DataFrame: its rows must go by state, and by action within a state. Reorder them.")
    elif len(rows) > len(columns) and not len(rows) % max(len(columns), 1):
        return columns  # one label stands for a state and an action
    elif table.index.name is None and rows == list(range(len(rows))) and sorted(keys(rows)) != sorted(keys(columns)):
        return columns  # pandas numbered the rows itself
    try:
        return state_names(rows, columns)
    except InputError as error:
        raise InputError(f"the DataFrame: {error}") from None


def in_state_order(values: Any, states: Labels | None, what: str) -> Any:
    """A pandas Series or DataFrame is matched to the states by its index. Anything else is in their order already."""
    if not hasattr(values, "iloc"):
        return values
    order = order_of(list(values.index), states, values.index.name is not None, what)
    return values.to_numpy() if order is None else values.to_numpy()[order]
