"""Handing probes and jobs to rollout workers.

A worker that has no CPU yet is what asks the autoscaler for one. Unlike `request_resources`, that request ends with the
driver, so a killed run cannot hold a cluster up.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import ray
from ray.exceptions import OutOfMemoryError, RayActorError

from pmt_ray.errors import RunError
from pmt_ray.rollout.aggregator_actor import start_aggregator
from pmt_ray.rollout.cluster import own_errors
from pmt_ray.rollout.gpus import gpu_shares
from pmt_ray.rollout.jobs import Job, Players, Rollouts
from pmt_ray.rollout.probe import Finding, Probe
from pmt_ray.rollout.worker import PlayerRef, RolloutWorker
from pmt_ray.silence import Silence

_ATTEMPTS = 3
_LEAST_REQUEST = 64  # Past this, the dispatcher asks for no more workers than it has, and so doubles.
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(eq=False)
class _Worker:
    actor: Any
    node: str | None = None  # None until it has a CPU
    player: str | None = None
    job: int | None = None
    steps: int = 0  # of its job
    silence: Silence = field(default_factory=Silence)


class Dispatcher:
    """Its workers stay from the probes to the rollouts, because one takes seconds to start. Close it after use."""

    def __init__(self, players: Players, most_workers: int):
        gpus = 0.0
        if any(player.device == "cuda" for _, player in players.values()):
            most_workers, gpus = gpu_shares(most_workers)
        self._most_workers, self._actor = most_workers, ray.remote(RolloutWorker).options(num_cpus=1, num_gpus=gpus)
        self._calls: dict[ray.ObjectRef, _Worker] = {}  # one for every worker that is not idle
        self._idle: list[_Worker] = []

    def probe(self, probes: Sequence[Probe], players: Players, jobs_to_come: int) -> list[Finding]:
        def send(actor: Any, number: int, player: PlayerRef) -> ray.ObjectRef:
            return actor.probe.remote(probes[number], player)

        found = self._run(_Batch(probes, players, send, jobs_to_come), lambda finished: None)
        return [found[number] for number in range(len(probes))]

    def roll_out(self, rollouts: Rollouts, on_progress: Callable[[int], None]) -> None:
        aggregator, sample_size = start_aggregator(rollouts.store, rollouts.traces), rollouts.sample_size
        aggregator.adopt_stored_blocks.remote()  # while the workers start
        asked, asked_at, shown = aggregator.progress.remote([]), 0.0, 0

        def send(actor: Any, number: int, player: PlayerRef) -> ray.ObjectRef:
            return actor.run.remote(number, rollouts.jobs[number], player, aggregator, sample_size)

        def look(finished: int) -> None:
            nonlocal asked, asked_at, shown
            # Never waited for, so that a busy aggregator does not hold up the handing out of jobs.
            if time.monotonic() - asked_at > _SECONDS_BETWEEN_LOOKS and ray.wait([asked], timeout=0)[0]:
                noted, workers = ray.get(asked), self._calls.values()
                for worker in workers:
                    if (steps := noted.get(worker.job, 0)) > worker.steps:
                        worker.steps, worker.silence = steps, Silence()
                on_progress(shown := max(shown, finished + sum(worker.steps for worker in workers)))
                asked, asked_at = aggregator.progress.remote({worker.job for worker in workers}), time.monotonic()

        try:
            self._run(_Batch(rollouts.jobs, rollouts.players, send), look)
            on_progress(rollouts.steps)
            with own_errors():
                ray.get(aggregator.adopt_stored_blocks.remote())
        except RayActorError as error:
            message = f"The aggregator was lost again and again. Run the same command to go on.\n{error}"
            raise RunError(message) from None
        finally:
            ray.kill(aggregator)

    def close(self) -> None:
        if self._idle:
            ray.wait([worker.actor.close.remote() for worker in self._idle], num_returns=len(self._idle), timeout=5)
        for worker in (*self._calls.values(), *self._idle):
            ray.kill(worker.actor)
        self._calls, self._idle = {}, []

    def _run(self, batch: "_Batch", look: Callable[[int], None]) -> dict[int, Any]:
        """The result of each job. `look` is given the steps of those that have finished."""
        waiting, self._idle = self._idle, []
        self._calls |= {worker.actor.ready.remote(): worker for worker in waiting}
        with own_errors():
            while len(batch.results) < len(batch.jobs):
                self._resize(batch)
                if ray.wait(list(self._calls), timeout=_SECONDS_BETWEEN_LOOKS)[0]:
                    for call in ray.wait(list(self._calls), num_returns=len(self._calls), timeout=0)[0]:
                        self._settle(call, batch)
                look(batch.steps_finished)
                self._tell_of_silence(batch)
        return batch.results

    def _resize(self, batch: "_Batch") -> None:
        """Ask for as many more workers as could be given a job, now or next."""
        while self._idle and batch.queue:
            self._employ(self._idle.pop(), batch)
        waiting = [call for call, worker in self._calls.items() if worker.node is None]
        started = len(self._calls) - len(waiting) + len(self._idle)
        could_use = max(len(batch.queue), batch.jobs_to_come - started)
        wanted = min(could_use, self._most_workers - started, max(_LEAST_REQUEST, started))
        for call in waiting[wanted:]:
            ray.kill(self._calls.pop(call).actor)
        for _ in range(wanted - len(waiting)):
            worker = _Worker(self._actor.remote(sys.path))
            self._calls[worker.actor.ready.remote()] = worker

    def _settle(self, call: ray.ObjectRef, batch: "_Batch") -> None:
        worker = self._calls[call]
        try:
            with own_errors():
                result = ray.get(call)
        except (RayActorError, OutOfMemoryError, RunError) as error:
            ray.kill(self._calls.pop(call).actor)
            batch.try_again(worker, error)
            return
        del self._calls[call]
        if worker.job is None:
            worker.node, batch.failures[None] = result, 0
        else:
            batch.finish(worker.job, result)
        worker.job, worker.steps = None, 0
        if batch.queue:
            self._employ(worker, batch)
        elif batch.jobs_to_come:
            self._idle.append(worker)
        else:
            ray.wait([worker.actor.close.remote()], timeout=5)
            ray.kill(worker.actor)

    def _employ(self, worker: _Worker, batch: "_Batch") -> None:
        worker.job = batch.queue.take(worker.player, (other.player for other in self._calls.values()))
        worker.player, worker.silence = batch.jobs[worker.job].player, Silence()
        self._calls[batch.send(worker.actor, worker.job, batch.players[worker.player])] = worker

    def _tell_of_silence(self, batch: "_Batch") -> None:
        for worker in self._calls.values():
            if worker.job is not None and worker.silence.is_long() and worker.player not in batch.named_as_silent:
                batch.named_as_silent.add(worker.player)
                worker.silence.tell(batch.describe(worker.job))


class _Batch:
    """Probes or jobs, and how far they have got."""

    def __init__(
        self,
        jobs: Sequence[Job] | Sequence[Probe],
        players: Players,
        send: Callable[[Any, int, PlayerRef], ray.ObjectRef],
        jobs_to_come: int = 0,
    ):
        self.jobs, self.send, self.jobs_to_come, self.queue = jobs, send, jobs_to_come, _JobQueue(jobs)
        self.players = {
            key: PlayerRef(players[key][0], ray.put(cloudpickle.dumps(players[key][1])))
            for key in {job.player for job in jobs}
        }
        self._labelled = players
        self.results: dict[int, Any] = {}
        self.steps_finished = 0
        self.failures: Counter[int | None] = Counter()  # by job, or in a row at the start
        self.named_as_silent: set[str | None] = set()

    def describe(self, job: int) -> str:
        label, player = self._labelled[self.jobs[job].player]
        return player.describe(label)

    def finish(self, job: int, result: Any) -> None:
        self.results[job] = result
        self.steps_finished += self.jobs[job].steps

    def try_again(self, worker: _Worker, error: Exception) -> None:
        """Nothing is to blame for a lost node. It takes with it the workers that only waited in its queue, too."""
        nodes = ray.nodes()
        lost = {node["NodeID"] for node in nodes if not node["Alive"]}
        # Only Ray's message says where a worker that never started was.
        is_node_lost = worker.node in lost or (isinstance(error, RayActorError) and "its node has died" in str(error))
        self.failures[worker.job] += not is_node_lost
        if worker.job is None:
            if self.failures[None] >= _ATTEMPTS * max(node["Resources"].get("CPU", 1) for node in nodes):
                raise RunError(f"Rollout workers keep dying at their start. Is pmt-ray on every node?\n{error}")
        elif self.failures[worker.job] < _ATTEMPTS:
            self.queue.put(worker.job)
        elif isinstance(error, RunError):
            raise error
        else:
            crash = "crashed its process, or had it killed,"
            cause = "ran out of memory" if isinstance(error, OutOfMemoryError) else crash
            raise RunError(
                f"{self.describe(worker.job)} {cause} {_ATTEMPTS} times. Finished blocks are kept. "
                "To see where, run it without Ray: pmt plan on the study, or pmt policy check on the task."
            )


class _JobQueue:
    """The jobs that are yet to be done, and which of them a free worker should take."""

    def __init__(self, jobs: Sequence[Job] | Sequence[Probe]):
        self._jobs = jobs
        # Taken from the end, so the longest go first and the workers finish together.
        self._by_player: dict[str, list[int]] = defaultdict(list)
        for number in sorted(range(len(jobs)), key=lambda number: jobs[number].steps):
            self.put(number)

    def __len__(self) -> int:
        return sum(map(len, self._by_player.values()))

    def put(self, number: int) -> None:
        self._by_player[self._jobs[number].player].append(number)

    def take(self, held: str | None, held_by_all: Iterable[str | None]) -> int:
        """One for the player that the worker holds, or else for the player with the most jobs to a worker."""
        if held is None or not self._by_player[held]:
            holders = Counter(held_by_all)
            held = max(self._by_player, key=lambda player: len(self._by_player[player]) / (1 + holders[player]))
        return self._by_player[held].pop()
