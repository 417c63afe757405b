"""Whether a log's rows are successive steps of one run, as its names and its other columns tell.

What shows that they are not is refused. What only suggests it is a doubt, which the user is told of.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.mixing.column_tally import ColumnTally, role_of, short_name

_GIVE_STEPS = (
    "Record the reward of every env.step() of one environment, in order. "
    "Or, if each row is one whole episode, give the episodes' lengths with --lengths."
)
_ONE_RUN = "Save the rows of each environment or run, in order, as a file of their own."
_OR_RENAME = "If each row is the next step all the same, rename that column."
_OF_EPISODES = {"ep", "eps", "episode", "episodes", "episodic", "return", "returns", "eprew", "eprewmean", "epret"}
_SUMMED = {"cumulative", "cum", "cumsum", "accumulated"}
_AVERAGED = {"mean", "avg", "average", "smoothed", "running", "moving", "eprewmean"}
_MAY_BE_SUMMED = {"total", "sum", *_AVERAGED}
_CLOCK_SINCE_1970 = 1e9


def _words(name: str) -> set[str]:
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name.rpartition(" - ")[2])}
    return set() if words & {"step", "steps"} and not words & _SUMMED else words


def is_an_average(name: str) -> bool:
    return bool(_words(name) & _AVERAGED)


def file_name_doubts(stem: str) -> list[str]:
    """A doubt if a file's name suggests episodes, as episode_rewards does. episode_3 may well hold steps."""
    words = _words(stem)
    if words & {"return", "returns"} or (words & _OF_EPISODES and words & {"rew", "reward", "rewards", "scores"}):
        return ["Mind that the file's name suggests episodes. Each value was read as the reward of one step."]
    return []


class RowEvidence:
    def __init__(self, names: Sequence[str], rewards_at: int | None, place: str):
        """`place` says where a row is, as in 'line {}'."""
        self._names, self._rewards = names, "" if rewards_at is None else names[rewards_at]
        self.columns = {
            at: ColumnTally(name, place) for at, name in enumerate(names) if at != rewards_at and role_of(name)
        }
        self._rows = 0

    def add(self, places: NDArray[np.int64], columns: Iterable[NDArray[np.float64]]) -> None:
        """Take in the next rows of `self.columns`. A label that is text must be given as a fraction."""
        for tally, values in zip(self.columns.values(), columns, strict=True):
            tally.add(values, self._rows, places)
        self._rows += len(places)

    def verdict(self) -> list[str]:
        """The doubts, as sentences. It raises InputError if the rows are shown not to be steps of one run."""
        if refusal := next(chain(self._mixed_runs(), self._episodes(), self._miscounts()), None):
            raise InputError(refusal)
        return [f"Mind that {doubt}. Each row was read as the next step." for doubt in self._doubts()]

    def _of(self, *roles: str) -> list[ColumnTally]:
        return [column for column in self.columns.values() if column.role in roles and column.count["filled"]]

    def _counters(self) -> list[ColumnTally]:
        """The columns that count steps. One that is constant is a setting, and one with fractions is a clock."""
        moving = [column for column in self.columns.values() if column.is_whole and column.count["change"]]
        return [column for column in moving if column.role == "step"] or [
            column for column in moving if column.role == "step or clock" and column.largest < _CLOCK_SINCE_1970
        ]

    def _has_running_count(self) -> bool:
        return any(c.count["change"] and not c.count["miscount"] for c in self._of("step", "step or clock"))

    def _episode_ends(self) -> int:
        return max(
            [column.count["change"] for column in self._of("episode")]
            + [column.count["nonzero"] for column in self._of("end")]
            + [column.count["restart"] for column in self._of("step", "length") if _is_within_episodes(column)],
            default=0,
        )

    def _flickers(self, column: ColumnTally) -> bool:
        return column.count["change"] > max(2, self._rows / 4)

    def _mixed_runs(self) -> Iterator[str]:
        ends = self._episode_ends()
        for column in self._of("run", "env"):
            # An agent may meet environments in turn, and each episode may have a seed of its own.
            is_by_episode = column.count["change"] in (0, ends - 1, ends)
            if self._flickers(column) if column.role == "env" else not is_by_episode:
                yield (
                    f"column {column.name!r} {column.first['change']}, so the rows are of several environments or "
                    f"runs. {_ONE_RUN} If it holds the tasks that one agent met in turn, name it 'task'."
                )
        for column in self._of("episode"):
            # Episodes may be counted afresh for each task.
            is_one_run = self._has_running_count() or any(task.count["change"] for task in self._of("task"))
            if column.count["return"] and (self._flickers(column) or not is_one_run):
                yield (
                    f"column {column.name!r} {column.first['return']} back to an episode that had ended, "
                    f"so the rows are of several environments or runs. {_ONE_RUN}"
                )

    def _episodes(self) -> Iterator[str]:
        if _words(self._rewards) & (_OF_EPISODES | _SUMMED):
            yield f"by its name, column {self._rewards!r} adds up the rewards of many steps. {_GIVE_STEPS} {_OR_RENAME}"
        sizes = [column for column in self._of("step", "step or clock", "length") if column.is_whole]
        if self._rows < 3 or any(column.largest <= 1 for column in sizes):  # a bandit's episodes are one step long
            return
        signs = [(c, "changes on every row") for c in self._of("episode") if c.count["change"] == self._rows - 1]
        if not self._counters():
            signs += [(c, "is true on every row") for c in self._of("end") if c.count["nonzero"] == self._rows]
        # Among steps, a length counts up, or stays the same through an episode that another column marks.
        is_marked = self._counters() or self._of("episode", "end")
        for column in sizes:
            is_length = column.role == "length" or (column.role == "step" and not column.count["change"])
            if is_length and column.count["leap" if is_marked else "jump"] >= self._rows / 2:
                signs.append((column, "gives each row a length"))
        for column, sign in signs:
            yield f"column {column.name!r} {sign}, so the rows are episodes, not steps. {_GIVE_STEPS} {_OR_RENAME}"

    def _miscounts(self) -> Iterator[str]:
        ends = self._episode_ends()
        for column in self._counters():
            if column.count["jump"]:
                yield (
                    f"column {column.name!r} {column.first['jump']}, so the rows are not successive steps of one run: "
                    f"they may be samples, episodes or several environments. {_GIVE_STEPS} {_OR_RENAME}"
                )
            is_beside_a_total = self._has_running_count() and not re.search("global|total", short_name(column.name))
            may_restart = _is_within_episodes(column) or is_beside_a_total or 0 < ends <= column.count["restart"] + 1
            if column.count["restart"] and not may_restart:
                yield (
                    f"column {column.name!r} {column.first['restart']}, so the rows may be of several runs. "
                    f"{_ONE_RUN} If it counts the steps of each episode, name it 'episode_step'."
                )

    def _doubts(self) -> Iterator[str]:
        if _words(self._rewards) & _MAY_BE_SUMMED:
            yield f"by its name, column {self._rewards!r} may be a sum or a mean over steps"
        if any(name in ("Wall time", "_step") or name.endswith("__MIN") for name in self._names):
            yield "TensorBoard and W&B count whatever was logged as a step, and it is often an episode"
        for column in self._of("env"):
            if column.is_whole and column.count["change"]:
                yield f"column {column.name!r} {column.first['change']}: the rows may be of separate environments"
        if self._counters():
            return
        for column in self._of("step"):
            if not column.is_whole:
                yield f"column {column.name!r} holds fractions, so it cannot show that no step is missing"
        for column in self._of("round"):
            if column.count["change"] == self._rows - 1 > 1:
                yield f"column {column.name!r} changes on every row, so a row may hold many steps"
        for column in self._of("index", "unnamed"):
            # A first column with no name may hold anything, and is taken for a count only if it keeps rising.
            is_count = column.role == "index" or (column.count["leap"] and not column.count["fall"])
            if is_count and column.is_whole and column.count["miscount"]:
                is_index = re.fullmatch(r"|Unnamed: 0|__index_level_0__", column.name)
                what = "the row index" if is_index else f"column {column.name!r}"
                yield f"{what} {column.first['miscount']}: rows may be missing, reordered or of several runs"


def _is_within_episodes(column: ColumnTally) -> bool:
    return bool(re.search("^ep|episod|(in|of)ep", short_name(column.name)))
