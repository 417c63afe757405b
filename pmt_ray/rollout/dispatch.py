"""Handing jobs to rollout workers until the store holds every trace.

A worker that has no CPU yet is what asks the autoscaler for one. Unlike `request_resources`, that request ends with the
driver, so a killed run cannot hold a cluster up.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import ray
from ray.exceptions import OutOfMemoryError, RayActorError

from pmt_ray.errors import RunError
from pmt_ray.rollout.aggregator_actor import start_aggregator
from pmt_ray.rollout.cluster import cluster_cpus, gpu_share, own_errors
from pmt_ray.rollout.jobs import Job, Rollouts
from pmt_ray.rollout.worker import PlayerRef, RolloutWorker

_ATTEMPTS = 3
_LEAST_REQUEST = 64  # Past this, the dispatcher asks for no more workers than it has, and so doubles.
_SECONDS_BETWEEN_LOOKS = 0.5


def roll_out(rollouts: Rollouts, workers: int, on_progress: Callable[[int], None]) -> None:
    gpus = 0.0
    if any(rollouts.players[job.player][1].device == "cuda" for job in rollouts.jobs):
        gpus = gpu_share(workers := min(workers, max(1, cluster_cpus())))
    aggregator = start_aggregator(rollouts.store, rollouts.traces)
    dispatcher = _Dispatcher(aggregator, rollouts, workers, gpus)
    try:
        with own_errors():
            dispatcher.run(on_progress)
            ray.get(aggregator.adopt_stored_blocks.remote())
    except RayActorError as error:
        raise RunError(f"The aggregator was lost again and again. Run the same command to go on.\n{error}") from None
    finally:
        dispatcher.close()
        ray.kill(aggregator)


@dataclass(eq=False)
class _Worker:
    actor: Any
    node: str | None = None  # None until it has a CPU
    player: str | None = None
    job: int | None = None


class _Dispatcher:
    def __init__(self, aggregator: Any, rollouts: Rollouts, most_workers: int, gpus: float):
        jobs, players, sample_size = rollouts.jobs, rollouts.players, rollouts.sample_size
        self._aggregator, self._jobs, self._queue, self._most_workers = aggregator, jobs, _JobQueue(jobs), most_workers
        actor = ray.remote(RolloutWorker).options(num_cpus=1, num_gpus=gpus)
        self._new_actor = lambda: actor.remote(aggregator, sample_size, sys.path)
        self._players = {
            key: PlayerRef(players[key][0], ray.put(cloudpickle.dumps(players[key][1])))
            for key in {j.player for j in jobs}
        }
        self._calls: dict[ray.ObjectRef, _Worker] = {}  # one for every worker
        self._failures: Counter[int | None] = Counter()  # by job, or in a row at the start
        self._steps_finished = 0

    def run(self, on_progress: Callable[[int], None]) -> None:
        self._aggregator.adopt_stored_blocks.remote()  # while the workers start
        asked, asked_at, shown = self._aggregator.progress.remote([]), 0.0, 0
        while self._resize():
            if ray.wait(list(self._calls), timeout=_SECONDS_BETWEEN_LOOKS)[0]:
                for call in ray.wait(list(self._calls), num_returns=len(self._calls), timeout=0)[0]:
                    self._settle(call)
            # Never waited for, so that a busy aggregator does not hold up the handing out of jobs.
            if time.monotonic() - asked_at > _SECONDS_BETWEEN_LOOKS and ray.wait([asked], timeout=0)[0]:
                running = {worker.job for worker in self._calls.values()}
                under_way = sum(steps for job, steps in ray.get(asked).items() if job in running)
                on_progress(shown := max(shown, self._steps_finished + under_way))
                asked, asked_at = self._aggregator.progress.remote(running), time.monotonic()
        on_progress(self._steps_finished)

    def close(self) -> None:
        for worker in self._calls.values():
            ray.kill(worker.actor)

    def _resize(self) -> bool:
        """Ask for as many more workers as could be given a job. Returns whether any work is left."""
        waiting = [call for call, worker in self._calls.items() if worker.node is None]
        working = len(self._calls) - len(waiting)
        wanted = min(len(self._queue), self._most_workers - working, max(_LEAST_REQUEST, working))
        for call in waiting[wanted:]:
            ray.kill(self._calls.pop(call).actor)
        for _ in range(wanted - len(waiting)):
            worker = _Worker(self._new_actor())
            self._calls[worker.actor.ready.remote()] = worker
        return bool(self._calls)

    def _settle(self, call: ray.ObjectRef) -> None:
        worker = self._calls[call]
        try:
            with own_errors():
                result = ray.get(call)
        except (RayActorError, OutOfMemoryError, RunError) as error:
            ray.kill(self._calls.pop(call).actor)
            self._try_again(worker, error)
            return
        del self._calls[call]
        if worker.job is None:
            worker.node, self._failures[None] = result, 0
        else:
            self._steps_finished += self._jobs[worker.job].steps
        if not self._queue:
            ray.wait([worker.actor.close.remote()], timeout=5)
            ray.kill(worker.actor)
            return
        worker.job = self._queue.take(worker.player, (other.player for other in self._calls.values()))
        job = self._jobs[worker.job]
        worker.player = job.player
        self._calls[worker.actor.run.remote(worker.job, job, self._players[job.player])] = worker

    def _try_again(self, worker: _Worker, error: Exception) -> None:
        """Nothing is to blame for a lost node. It takes with it the workers that only waited in its queue, too."""
        nodes = ray.nodes()
        lost = {node["NodeID"] for node in nodes if not node["Alive"]}
        # Only Ray's message says where a worker that never started was.
        is_node_lost = worker.node in lost or (isinstance(error, RayActorError) and "its node has died" in str(error))
        self._failures[worker.job] += not is_node_lost
        if worker.job is None:
            if self._failures[None] >= _ATTEMPTS * max(node["Resources"].get("CPU", 1) for node in nodes):
                raise RunError(f"Rollout workers keep dying at their start. Is pmt-ray on every node?\n{error}")
            return
        if self._failures[worker.job] < _ATTEMPTS:
            self._queue.put(worker.job)
        elif isinstance(error, RunError):
            raise error
        else:
            label = self._players[self._jobs[worker.job].player].label
            raise RunError(
                f"A rollout worker died {_ATTEMPTS} times on a block of {label}. Finished blocks are kept.\n{error}"
            )


class _JobQueue:
    """The jobs that are yet to be done, and which of them a free worker should take."""

    def __init__(self, jobs: Sequence[Job]):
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
