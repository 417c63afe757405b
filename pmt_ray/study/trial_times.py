"""The order of trials that differ in length, and the time that those which are left will take."""

import time
from collections.abc import Callable, Sequence


class TrialTimes:
    """`costs` are the trials' expected times, in any unit. Those that have finished show what the unit is."""

    def __init__(self, costs: Sequence[float], clock: Callable[[], float] = time.monotonic):
        self._costs, self._clock = costs, clock
        self._unfinished = set(range(len(costs)))
        self._began: dict[int, float] = {}  # of those under way
        self._most_at_once, self._cost_done, self._seconds_done = 1, 0.0, 0.0

    def order(self, workers: int) -> list[int]:
        """The trials in the order to start them: with several workers the longest first, so none ends alone."""
        trials = list(range(len(self._costs)))
        return sorted(trials, key=lambda trial: -self._costs[trial]) if workers > 1 else trials

    def start(self, trial: int) -> None:
        self._began[trial] = self._clock()
        self._most_at_once = max(self._most_at_once, len(self._began))

    def finish(self, trial: int) -> None:
        self._unfinished.discard(trial)
        if (began := self._began.pop(trial, None)) is not None and self._costs[trial]:
            self._cost_done += self._costs[trial]
            self._seconds_done += self._clock() - began

    def seconds_left(self) -> float | None:
        """The seconds until all have finished, or None until a trial with a cost has."""
        if not self._cost_done:
            return None
        now, unit = self._clock(), self._seconds_done / self._cost_done
        left = [max(0.0, self._costs[it] * unit - (now - self._began.get(it, now))) for it in self._unfinished]
        return max([sum(left) / self._most_at_once, *left])
