"""What a log's column is for, by its name, and how it moves from row to row. The rows come a block at a time."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

_NUMBER = "(id|idx|index|num|number|no|count|counter)"
_EPISODE = "(ep|eps|episodes?|episodic)"
_ROLES = {
    "step": rf"(global|total|cum|cumulative|env|environment|agent|num|n|current|elapsed|{_EPISODE})*(time)?steps?"
    rf"({_NUMBER}|total|done|sofar|sampled|lifetime|(in|of|within)?{_EPISODE})*|totalenvinteracts",
    "step or clock": "t|train(ing)?steps?",
    "length": f"l|{_EPISODE}?(len|lengths?)",
    "episode": f"(num|nb|n|i|total)?({_EPISODE}|traj|trajectory)({_NUMBER}|total)?",
    "end": "(is)?(dones?|terminated|terminations?|terminals?|truncated|truncations?)|is(first|last)|episodestarts?",
    "run": f"(seed|run|worker|rank|actor|agent|algo|algorithm|tag|metric)({_NUMBER}|name)?|trial(id|name)",
    "env": f"(env|environment)({_NUMBER}|name)?",
    "round": f"(training)?(iter|iteration|epoch|update|generation|trial|game)s?{_NUMBER}?",
    "task": f"(task|phase)({_NUMBER}|name)?",
    "index": f"|unnamed0|index|indexlevel0|(total|num|n)?frames?{_NUMBER}?",
    "unnamed": "1",
}
LABEL_ROLES = ("episode", "run", "env", "task")
_REMEMBERED_EPISODES = 10_000


def short_name(name: str) -> str:
    """Without case, marks, a unit in brackets, or a prefix such as 'charts/' or a run's name."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", re.split(r"/| - |\.(?=\w)", name)[-1].lower())


def role_of(name: str) -> str | None:
    """What a column of this name holds, such as "step" or "episode", or None if its name does not say."""
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, short_name(name))), None)


class ColumnTally:
    """Counts of how a column moves from one value to the next, and where it first made each kind of move.

    A *miscount* is a move by anything but the number of rows passed. It is a *restart* if a count could have begun
    again from 0, and otherwise a *jump*. A *leap* is a jump that changes the value, and a *fall* one that lowers it.
    """

    def __init__(self, name: str, place: str):
        self.name, self.role, self._place = name, role_of(name), place
        self.count: Counter[str] = Counter()
        self.first: dict[str, str] = {}  # in words, for each kind of move
        self.largest, self.is_whole = -np.inf, True
        self._rows, self._values = np.empty(0, np.int64), np.empty(0)  # of the last filled cell
        self._episodes: set[float] = set()

    def add(self, values: NDArray[np.float64], rows_above: int, places: NDArray[np.int64]) -> None:
        """Take in the next rows. An empty cell is NaN, and `places` are the rows' numbers as the user sees them."""
        if not len(filled := np.flatnonzero(np.isfinite(values))):
            return
        values = values[filled]
        self.count.update(filled=len(values), nonzero=int(np.count_nonzero(values)))
        self.largest = max(self.largest, values.max())
        self.is_whole = self.is_whole and bool((values == np.rint(values)).all())
        rows, values = np.append(self._rows, rows_above + filled), np.append(self._values, values)
        self._rows, self._values = rows[-1:], values[-1:]

        rises, gaps = np.diff(values), np.diff(rows)
        miscounts = rises != gaps
        restarts = miscounts & (values[1:] >= 0) & (values[1:] <= gaps)
        moves = {"change": rises != 0, "miscount": miscounts, "restart": restarts, "jump": miscounts & ~restarts}
        moves |= {"leap": moves["jump"] & moves["change"], "fall": moves["jump"] & (rises < 0)}
        if self.role == "episode" and "return" not in self.first:
            moves["return"] = self._returns(values, moves["change"])
        for move, is_made in moves.items():
            self.count[move] += int(np.count_nonzero(is_made))
            if self.count[move] and move not in self.first:
                at = int(np.argmax(is_made))
                how = "changes" if self.role in LABEL_ROLES else f"goes from {values[at]:.15g} to {values[at + 1]:.15g}"
                self.first[move] = f"{how} at {self._place.format(places[rows[at + 1] - rows_above])}"

    def _returns(self, values: NDArray[np.float64], changes: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where an episode that had ended comes back. To bound memory, only the first episodes are remembered."""
        ended, returns = values[:-1][changes].tolist(), np.zeros(len(changes), bool)
        for at, left, entered in zip(np.flatnonzero(changes), ended, values[1:][changes].tolist(), strict=True):
            returns[at] = entered in self._episodes
            if len(self._episodes) < _REMEMBERED_EPISODES:
                self._episodes.add(left)
        return returns
