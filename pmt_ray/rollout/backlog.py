"""The jobs that are yet to be done: which a free worker takes, when one is divided, and how long the rest will take.

A *piece* is a job, or some of its lanes, that waits in its player's queue. Nothing here touches Ray.
"""

import math
import time
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pmt_ray.rollout.errands import Errand, Lanes
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.paces import Effort, Paces

# Estimates err, so a portion leaves some room before the end.
_PORTION_OF_TIME_LEFT = 0.75
# What cannot be divided, and takes this share of the time left, starts before all else.
_URGENT = 0.2
_ALIKE = 0.8  # A worker changes its player for urgent work only if its own is shorter than this share of it.


@dataclass(frozen=True, eq=False)
class _Piece:
    """A job, or some of its lanes. Its seconds are those at the probed pace."""

    job: int
    lanes: Lanes | None  # the longest first
    width: int  # into how many it can be divided
    steps: int
    seconds: float
    least_seconds: float  # on any number of workers
    is_retry: bool

    @property
    def rank(self) -> tuple[float, bool, float, int]:
        return self.least_seconds, self.lanes is not None, self.seconds, -self.job


@dataclass
class _Queue:
    """One player's waiting pieces, with their totals. The longest piece is last."""

    pieces: list[_Piece] = field(default_factory=list)
    seconds: float = 0.0
    steps: int = 0
    width: int = 0
    remainders: int = 0  # of divided jobs

    def put(self, piece: _Piece) -> None:
        insort(self.pieces, piece, key=lambda it: it.rank)
        self._count(piece, 1)

    def pop(self, place: int = -1) -> _Piece:
        self._count(piece := self.pieces.pop(place), -1)
        return piece

    def pop_begun(self) -> _Piece:
        """The rest of a divided job, or else the longest piece. A begun job's visits are only in the driver."""
        places = reversed(range(len(self.pieces))) if self.remainders else ()
        return self.pop(next((place for place in places if self.pieces[place].lanes), -1))

    def _count(self, piece: _Piece, sign: int) -> None:
        self.seconds += sign * piece.seconds
        self.steps += sign * piece.steps
        self.width += sign * piece.width
        self.remainders += sign * (piece.lanes is not None)


@dataclass
class _UnderWay:
    player: str
    pieces: list[_Piece]
    steps: int
    seconds: float
    noted_at: float
    effort: Effort = field(default_factory=Effort)


class Backlog:
    def __init__(self, rollouts: Rollouts, clock: Callable[[], float] = time.monotonic):
        self._rollouts, self._jobs, self._paces, self._clock = rollouts, rollouts.jobs, Paces(rollouts.paces), clock
        self._queues: dict[str, _Queue] = defaultdict(_Queue)  # none of them empty
        self._under_way: dict[Errand, _UnderWay] = {}
        self._holders: Counter[str] = Counter()
        self._portions: dict[int, dict[Lanes, bytes]] = defaultdict(dict)
        self._to_join: list[tuple[int, bool]] = []  # each job, and whether that is a retry
        self._undivided: set[str] = set()  # players that turned out not to divide
        self._made_whole: set[int] = set()  # their jobs, whose portions no longer count
        self._failures: Counter[tuple[int, int | None]] = Counter()
        for piece in sorted(map(self._piece, range(len(self._jobs))), key=lambda piece: piece.rank):
            self._put(piece)

    @property
    def is_done(self) -> bool:
        return not (self._queues or self._to_join or self._under_way)

    @property
    def width(self) -> int:
        """The most workers that could be given something now."""
        return len(self._to_join) + sum(queue.width for queue in self._queues.values())

    @property
    def seconds_queued(self) -> float:
        return sum(queue.seconds * self._paces.correction(player) for player, queue in self._queues.items())

    @property
    def steps_left(self) -> int:
        running = sum(it.steps - it.effort.steps for it in self._under_way.values())
        return running + sum(queue.steps for queue in self._queues.values())

    def seconds_left(self, workers: int) -> float:
        """The seconds until all is done. No number of workers beats the longest work that cannot be divided."""
        now = self._clock()
        running = [self._seconds_left_of(it, now) for it in self._under_way.values()]
        first_free = min(running) if len(running) >= workers else 0.0
        least = [first_free + self._least_seconds(player) for player in self._queues]
        return max([(sum(running) + self.seconds_queued) / workers, *running, *least])

    def take(self, held: str | None, time_left: float, usual_seconds: float) -> Errand | None:
        """The next errand for a worker that holds the player `held`, or None if no work is waiting.

        Work is divided so that it ends within `time_left`. Short jobs go together, up to an errand's `usual_seconds`.
        """
        if self._to_join:
            job, is_retry = self._to_join.pop()
            return self._start([_Piece(job, None, 1, 0, 0.0, 0.0, is_retry)], self._portions[job])
        if not self._queues:
            return None
        queue = self._queues[player := self._player_for(held, time_left)]
        correction, shortest = self._paces.correction(player), usual_seconds / 2
        piece = queue.pop() if self._least_seconds(player) > _URGENT * time_left else queue.pop_begun()
        if piece.width > 1 and piece.seconds * correction > max(1.05 * time_left, 2 * shortest):
            piece = self._portion_of(piece, max(_PORTION_OF_TIME_LEFT * time_left, shortest) / correction)
        pieces, room = [piece], min(usual_seconds, time_left / 2) / correction - piece.seconds
        if self._paces.is_known(player) and _may_share(piece):
            while queue.pieces and _may_share(queue.pieces[-1]) and queue.pieces[-1].seconds <= room:
                pieces.append(queue.pop())
                room -= pieces[-1].seconds
        if not queue.pieces:
            del self._queues[player]
        return self._start(pieces, {})

    def note(self, errand: Errand, effort: Effort) -> bool:
        """Record an errand's progress, and give whether it has got any further."""
        if not (it := self._under_way.get(errand)) or effort.steps <= it.effort.steps:
            return False
        self._paces.learn(it.player, effort.since(it.effort))
        it.effort, it.noted_at = effort, self._clock()
        return True

    def finish(self, errand: Errand, effort: Effort, visits: bytes | None) -> None:
        """Record that an errand is done. If it was a job's last portion, the job's `visits` wait to be joined."""
        self.note(errand, effort)
        piece = self._end(errand)[0]
        if errand.portions:
            del self._portions[piece.job]
        elif visits and piece.lanes and piece.job not in self._made_whole:
            (portions := self._portions[piece.job])[piece.lanes] = visits
            if sum(map(len, portions)) == len(self._jobs[piece.job].lengths()):
                self._to_join.append((piece.job, False))

    def make_whole(self, errand: Errand) -> None:
        """Start the errand's job again in one piece, because it turned out not to divide."""
        job = self._end(errand)[0].job
        if job in self._made_whole:
            return
        self._made_whole.add(job)
        self._undivided.add(player := self._jobs[job].player)
        self._portions.pop(job, None)
        queue = self._queues[player]
        for place in reversed([place for place, piece in enumerate(queue.pieces) if piece.job == job]):
            queue.pop(place)
        queue.put(self._piece(job, is_retry=True))

    def put_back(self, errand: Errand, is_to_blame: bool) -> int:
        """Queue a failed errand's work again, and give how often that work has been to blame.

        Its jobs are then tried one at a time, so that the blame stays with the right one.
        """
        pieces = self._end(errand)
        keys = [(piece.job, piece.lanes[0] if piece.lanes else None) for piece in pieces]
        if is_to_blame:
            self._failures.update(keys)
        for piece in pieces:
            if errand.portions:
                self._to_join.append((piece.job, True))
            elif not (piece.lanes and piece.job in self._made_whole):
                self._put(self._piece(piece.job, piece.lanes, is_retry=True))
        return max(self._failures[key] for key in keys)

    def _piece(self, job: int, lanes: Lanes | None = None, is_retry: bool = False) -> _Piece:
        pace, lengths = self._paces.probed[player := self._jobs[job].player], self._jobs[job].lengths()
        lengths = lengths if lanes is None else lengths[list(lanes)]
        seconds = pace.seconds(len(lengths), steps := int(lengths.sum()))
        if pace.divides and player not in self._undivided:
            return _Piece(job, lanes, len(lengths), steps, seconds, pace.seconds(1, int(lengths.max())), is_retry)
        return _Piece(job, lanes, 1, steps, seconds, seconds, is_retry)

    def _put(self, piece: _Piece) -> None:
        self._queues[self._jobs[piece.job].player].put(piece)

    def _portion_of(self, piece: _Piece, seconds: float) -> _Piece:
        """As many of its longest lanes as fit in `seconds`, and at least one. The rest goes back."""
        if (job := self._jobs[piece.job]).player in self._undivided:
            return piece
        lengths = job.lengths()
        lanes = piece.lanes or tuple(np.argsort(-lengths, kind="stable").tolist())
        ends = self._paces.probed[job.player].seconds(1, lengths[list(lanes)]).cumsum()
        count = int(np.clip(ends.searchsorted(seconds, side="right"), 1, len(lanes) - 1))
        self._put(self._piece(piece.job, lanes[count:], piece.is_retry))
        return self._piece(piece.job, lanes[:count], piece.is_retry)

    def _player_for(self, held: str | None, time_left: float) -> str:
        """The player whose work a worker takes next. Loading one costs time, so only urgent work makes it change."""
        longest = max(self._queues, key=self._least_seconds)
        least, has_own = self._least_seconds(longest), held in self._queues
        if least > _URGENT * time_left and not (held and has_own and self._least_seconds(held) > _ALIKE * least):
            return longest
        return held if held and has_own else max(self._queues, key=self._seconds_to_a_worker)

    def _seconds_to_a_worker(self, player: str) -> float:
        return self._queues[player].seconds * self._paces.correction(player) / (1 + self._holders[player])

    def _least_seconds(self, player: str) -> float:
        return self._queues[player].pieces[-1].least_seconds * self._paces.correction(player)

    def _seconds_left_of(self, it: _UnderWay, now: float) -> float:
        done = self._paces.probed[it.player].seconds(it.effort.resets, it.effort.steps)
        return max(0.0, (it.seconds - done) * self._paces.correction(it.player) - (now - it.noted_at))

    def _start(self, pieces: list[_Piece], portions: dict[Lanes, bytes]) -> Errand:
        jobs = tuple(self._jobs[piece.job] for piece in pieces)
        errand = Errand(jobs, self._rollouts.cutoff_of(jobs), pieces[0].lanes, portions, pieces[0].is_retry)
        steps, seconds = sum(piece.steps for piece in pieces), math.fsum(piece.seconds for piece in pieces)
        self._under_way[errand] = _UnderWay(jobs[0].player, pieces, steps, seconds, self._clock())
        self._holders[jobs[0].player] += 1
        return errand

    def _end(self, errand: Errand) -> list[_Piece]:
        it = self._under_way.pop(errand)
        self._holders[it.player] -= 1
        return it.pieces


def _may_share(piece: _Piece) -> bool:
    return piece.lanes is None and not piece.is_retry
