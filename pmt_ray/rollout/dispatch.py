"""Handing probes, rollouts and other calls to a pool of workers."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import count
from typing import Any

import cloudpickle
import ray
from ray.exceptions import RayActorError

from pmt_ray.errors import RunError
from pmt_ray.rollout.aggregator_actor import brief_of, start_aggregator
from pmt_ray.rollout.backlog import Backlog
from pmt_ray.rollout.cluster import own_errors
from pmt_ray.rollout.errands import Errand
from pmt_ray.rollout.gpus import gpu_shares
from pmt_ray.rollout.jobs import OnRollouts, Players, Rollouts
from pmt_ray.rollout.paces import Effort
from pmt_ray.rollout.probe import Finding, Probe
from pmt_ray.rollout.worker import Destination, Order, Outcome, PlayerRef
from pmt_ray.rollout.worker_pool import Worker, WorkerPool
from pmt_ray.silence import Silence

# A worker takes about this long to start, so less work than this is not worth one.
_SECONDS_FOR_A_WORKER, _STEPS_FOR_A_WORKER = 2, 16_000
# An errand lasts a second, or longer in a pool so large that more than this many would end in a second.
_ERRANDS_A_SECOND, _LONGEST_USUAL_ERRAND = 100, 20
# While nodes may be on their way, work is kept for them: no errand that can be divided takes longer than this.
_SECONDS_WHILE_GROWING = 60
_SECONDS_BETWEEN_QUESTIONS = 0.5
_errand_numbers = count()


class Dispatcher:
    """The crew that runs on Ray. Close it after use.

    Its workers stay from the probes to the last rollouts, because one takes seconds to start.
    """

    def __init__(self, players: Players, most_workers: int, meanwhile: Callable[[], None] = lambda: None):
        gpus = 0.0
        if any(player.device == "cuda" for _, player in players.values()):
            most_workers, gpus = gpu_shares(most_workers)
        self.pool = WorkerPool(most_workers, gpus, meanwhile)

    @cached_property
    def aggregator(self) -> Any:
        return start_aggregator()

    def probe(self, probes: Sequence[Probe], players: Players, steps_to_come: int) -> list[Finding]:
        def send(worker: Worker, number: int) -> ray.ObjectRef:
            worker.player = probes[number].player
            return worker.actor.probe.remote(probes[number], references(worker.player))

        references, names = _references(players), [_describe(players, probe.player) for probe in probes]
        if steps_to_come:
            self.aggregator  # noqa: B018 (It starts while the workers do.)
        return _Calls(self.pool, send, names, workers_to_come=steps_to_come // _STEPS_FOR_A_WORKER).results()

    def roll_out(self, rollouts: Rollouts, on_progress: OnRollouts) -> None:
        destination = Destination(rollouts.store, self.aggregator, brief_of(rollouts.store, rollouts.traces))
        self.aggregator.adopt_stored_blocks.remote(destination.brief)  # while the rollouts go on
        try:
            self.pool.work_through(_Errands(self.pool, rollouts, destination, on_progress))
            on_progress(rollouts.steps, 0)
            with own_errors():
                ray.get(self.aggregator.finish.remote(destination.brief))
        except RayActorError as error:
            message = f"The aggregator was lost again and again. Run the same command to go on.\n{error}"
            raise RunError(message) from None

    def call_each(self, calls: Sequence[Callable[[], object]], on_progress: Callable[[int], None]) -> None:
        def send(worker: Worker, number: int) -> ray.ObjectRef:
            return worker.actor.call.remote(calls[number])

        _Calls(self.pool, send, [None] * len(calls), on_progress).results()
        on_progress(len(calls))

    def close(self) -> None:
        self.pool.close()
        if "aggregator" in vars(self):
            ray.kill(self.aggregator)


class _Calls:
    """A batch of calls, each for one worker."""

    def __init__(
        self,
        pool: WorkerPool,
        send: Callable[[Worker, int], ray.ObjectRef],
        names: Sequence[str | None],
        on_progress: Callable[[int], None] = lambda done: None,
        workers_to_come: int = 0,
    ):
        self._pool, self._send, self._names, self._on_progress = pool, send, names, on_progress
        self._workers_to_come, self._queue = workers_to_come, list(reversed(range(len(names))))
        self.more_will_come = workers_to_come > 0
        self._results: dict[int, Any] = {}
        self._failures: Counter[int] = Counter()

    def results(self) -> list[Any]:
        self._pool.work_through(self)
        return [self._results[number] for number in range(len(self._names))]

    @property
    def is_done(self) -> bool:
        return len(self._results) == len(self._names)

    def look(self) -> None:
        self._on_progress(len(self._results))

    def wants(self) -> tuple[int, int]:
        wanted = max(len(self._queue), self._workers_to_come - self._pool.started)
        return wanted, wanted

    def employ(self, worker: Worker) -> ray.ObjectRef | None:
        if not self._queue:
            return None
        worker.work = self._queue.pop()
        return self._send(worker, worker.work)

    def finish(self, worker: Worker, result: Any) -> None:
        self._results[worker.work] = result

    def put_back(self, worker: Worker, is_to_blame: bool) -> int:
        self._queue.append(worker.work)
        self._failures[worker.work] += is_to_blame
        return self._failures[worker.work]

    def describe(self, worker: Worker) -> str | None:
        return self._names[worker.work]


class _Errands:
    """A batch of rollouts."""

    more_will_come = False

    def __init__(self, pool: WorkerPool, rollouts: Rollouts, destination: Destination, on_progress: OnRollouts):
        self._pool, self._rollouts, self._destination, self._on_progress = pool, rollouts, destination, on_progress
        self._backlog, self._references = Backlog(rollouts), _references(rollouts.players)
        self._under_way: dict[int, tuple[Errand, Worker]] = {}
        self._briefed: set[Worker] = set()
        self._asked, self._asked_at = destination.aggregator.take_efforts.remote(), 0.0
        self._time_left, self._shown = 0.0, 0

    @property
    def is_done(self) -> bool:
        return self._backlog.is_done

    def look(self) -> None:
        # Never waited for, so that a busy aggregator does not hold up the handing out of errands.
        if time.monotonic() - self._asked_at > _SECONDS_BETWEEN_QUESTIONS and ray.wait([self._asked], timeout=0)[0]:
            self._take_note(ray.get(self._asked))
            self._asked, self._asked_at = self._destination.aggregator.take_efforts.remote(), time.monotonic()
        self._time_left = self._backlog.seconds_left(self._pool.room)
        if self._pool.may_grow:
            if_grown = max(_SECONDS_WHILE_GROWING, self._backlog.seconds_left(self._pool.most))
            self._time_left = min(self._time_left, if_grown)

    def wants(self) -> tuple[int, int]:
        worth_starting = int(self._backlog.seconds_queued // _SECONDS_FOR_A_WORKER)
        # The margin keeps a worker that is starting from being ended at each change in the estimate.
        return max(worth_starting, self._pool.started == 0), min(self._backlog.width, 2 * worth_starting + 1)

    def employ(self, worker: Worker) -> ray.ObjectRef | None:
        seconds = min(max(1, self._pool.room / _ERRANDS_A_SECOND), _LONGEST_USUAL_ERRAND)
        if not (errand := self._backlog.take(worker.player, self._time_left, seconds)):
            return None
        player = self._references(errand.player) if errand.player not in (None, worker.player) else None
        destination = None if worker in self._briefed else self._destination
        self._briefed.add(worker)
        worker.work, worker.player = next(_errand_numbers), errand.player or worker.player
        self._under_way[worker.work] = errand, worker
        return worker.actor.run.remote(Order(worker.work, errand, seconds, player, destination))

    def finish(self, worker: Worker, outcome: Outcome) -> None:
        errand, _ = self._under_way.pop(worker.work)
        if outcome.divides:
            self._backlog.finish(errand, outcome.effort, outcome.visits)
        else:
            self._backlog.make_whole(errand)

    def put_back(self, worker: Worker, is_to_blame: bool) -> int:
        return self._backlog.put_back(self._under_way.pop(worker.work)[0], is_to_blame)

    def describe(self, worker: Worker) -> str | None:
        player = self._under_way[worker.work][0].player
        return player and _describe(self._rollouts.players, player)

    def _take_note(self, efforts: dict[int, tuple]) -> None:
        for number in efforts.keys() & self._under_way.keys():
            errand, worker = self._under_way[number]
            if self._backlog.note(errand, Effort(*efforts[number])):
                worker.silence = Silence()
        self._shown = max(self._shown, self._rollouts.steps - self._backlog.steps_left)
        self._on_progress(self._shown, self._backlog.seconds_left(max(1, self._pool.started)))


def _references(players: Players) -> Callable[[str], PlayerRef]:
    """A function from a player's fingerprint to its copy in Ray's object store, which is made only once."""
    return cache(lambda key: PlayerRef(players[key][0], ray.put(cloudpickle.dumps(players[key][1]))))


def _describe(players: Players, key: str) -> str:
    label, player = players[key]
    return player.describe(label)
