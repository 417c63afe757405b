"""The rollout workers of a run: starting as many as the work can use, keeping them busy, and replacing lost ones.

A worker that has no CPU yet is what asks the autoscaler for one. Unlike `request_resources`, that request ends with the
driver, so a killed run cannot hold a cluster up.
"""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

from pmt_ray.errors import RunError
from pmt_ray.rollout.cluster import cluster_cpus, own_errors
from pmt_ray.rollout.worker import RolloutWorker
from pmt_ray.silence import Silence

_ATTEMPTS = 3
_LEAST_REQUEST = 64  # Past this, the pool asks for no more workers than it has, and so doubles.
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_IDLE = 10  # before a worker is ended. Starting another takes seconds, and holding one may hold a node.
_SECONDS_FOR_A_NODE = 300  # After so long without a new one, the cluster is taken to be as large as it gets.
_SECONDS_FOR_A_START = 30  # After so long without a new worker, the other CPUs are taken to be another job's.
# A turn takes time for each worker, so a large pool lets more of them finish before the next.
_PAUSE_FOR_A_WORKER = 5e-5


@dataclass(eq=False)
class Worker:
    actor: Any
    node: str | None = None  # None until it has a CPU
    player: str | None = None  # the one that it holds
    work: Any = None  # as its batch names it
    silence: Silence = field(default_factory=Silence)
    idle_since: float = 0.0


class Batch(Protocol):
    """Work for the pool, and how far it has got."""

    more_will_come: bool  # after it, so that idle workers are kept

    @property
    def is_done(self) -> bool: ...

    def look(self) -> None:
        """Once in each turn, before any worker is employed."""

    def wants(self) -> tuple[int, int]:
        """How many more workers are worth starting, and how many of those that are starting are worth keeping."""

    def employ(self, worker: Worker) -> ray.ObjectRef | None:
        """Send the worker something to do, and give that call, or None. This sets its `work` and `player`."""

    def finish(self, worker: Worker, result: Any) -> None: ...

    def put_back(self, worker: Worker, is_to_blame: bool) -> int:
        """Queue a failed worker's work again, and give how often that work has been to blame."""

    def describe(self, worker: Worker) -> str | None:
        """The user's code that it runs, as the subject of a sentence."""


class WorkerPool:
    def __init__(self, most_workers: int, gpus_each: float, meanwhile: Callable[[], None] = lambda: None):
        """`meanwhile` is the driver's own work, which is done once, while the first workers start."""
        self.most, self._meanwhile = most_workers, cache(meanwhile)
        self._actor = ray.remote(RolloutWorker).options(num_cpus=1, num_gpus=gpus_each)
        self._starting: dict[ray.ObjectRef, Worker] = {}
        self._busy: dict[ray.ObjectRef, Worker] = {}
        self._idle: list[Worker] = []
        self._failed_starts = 0  # in a row
        self._named_as_silent: set[str] = set()
        self._cpus, self._counted_at, self._grew_at = 0, -math.inf, time.monotonic()
        self._waiting_since = time.monotonic()  # for the next worker to start

    @property
    def started(self) -> int:
        return len(self._busy) + len(self._idle)

    @property
    def room(self) -> int:
        """The workers that the cluster has CPUs for."""
        are_taken = self._starting and time.monotonic() - self._waiting_since > _SECONDS_FOR_A_START
        return max(1, self.started, 0 if are_taken else min(self.most, self._cpus))

    @property
    def may_grow(self) -> bool:
        """Whether it waits for more CPUs than the cluster has, and a new node may still come."""
        is_asking = self.started + len(self._starting) > self.room
        return is_asking and time.monotonic() - self._grew_at < _SECONDS_FOR_A_NODE

    def work_through(self, batch: Batch) -> None:
        with own_errors():
            while not batch.is_done:
                self._count_cpus()
                batch.look()
                self._employ_the_idle(batch)
                self._resize(*batch.wants())
                self._meanwhile()
                self._tell_of_silence(batch)
                for call in self._finished_calls():
                    self._settle(call, batch)

    def close(self) -> None:
        self._end(self._idle)
        for worker in (*self._starting.values(), *self._busy.values()):
            self._kill(worker)
        self._starting, self._busy, self._idle = {}, {}, []

    def _hire(self) -> Any:
        return self._actor.remote(sys.path)

    def _kill(self, worker: Worker) -> None:
        ray.kill(worker.actor)

    def _count_cpus(self) -> None:
        if (now := time.monotonic()) - self._counted_at > 1:
            before, self._cpus, self._counted_at = self._cpus, cluster_cpus(), now
            if self._cpus > before:
                self._grew_at = self._waiting_since = now

    def _employ_the_idle(self, batch: Batch) -> None:
        while self._idle and (call := batch.employ(self._idle[-1])):
            self._busy[call] = worker = self._idle.pop()
            worker.silence = Silence()
        if batch.more_will_come:
            return
        # Those that have been idle for longest come first.
        count = sum(time.monotonic() - worker.idle_since > _SECONDS_IDLE for worker in self._idle)
        self._end(self._idle[:count])
        del self._idle[:count]

    def _resize(self, worth_starting: int, worth_keeping: int) -> None:
        for call in list(self._starting)[worth_keeping:]:
            self._kill(self._starting.pop(call))
        wanted = min(worth_starting, worth_keeping, self.most - self.started, max(_LEAST_REQUEST, self.started))
        for _ in range(wanted - len(self._starting)):
            self._wait_for(Worker(self._hire()))

    def _wait_for(self, worker: Worker) -> None:
        if not self._starting:
            self._waiting_since = time.monotonic()
        worker.node = None
        self._starting[worker.actor.ready.remote()] = worker

    def _finished_calls(self) -> list[ray.ObjectRef]:
        calls = [*self._starting, *self._busy]
        time.sleep(_PAUSE_FOR_A_WORKER * len(calls))
        ready = ray.wait(calls, num_returns=len(calls), timeout=0)[0]
        return ready or ray.wait(calls, timeout=_SECONDS_BETWEEN_LOOKS)[0]

    def _settle(self, call: ray.ObjectRef, batch: Batch) -> None:
        held_in = self._busy if call in self._busy else self._starting
        worker = held_in[call]
        try:
            with own_errors():
                result = ray.get(call)
        except (RayActorError, ObjectLostError, OutOfMemoryError, RunError) as error:
            self._kill(held_in.pop(call))
            self._try_again(worker, error, batch)
            return
        del held_in[call]
        if worker.node is None:
            worker.node, self._failed_starts, self._waiting_since = result, 0, time.monotonic()
        else:
            batch.finish(worker, result)
        worker.work, worker.idle_since = None, time.monotonic()
        self._idle.append(worker)

    def _try_again(self, worker: Worker, error: Exception, batch: Batch) -> None:
        """Deal with a worker that failed: put its work back, or give up after too many attempts.

        No work is to blame for a lost node, which also takes with it the workers that only waited in its queue.
        """
        nodes = ray.nodes()
        lost = {node["NodeID"] for node in nodes if not node["Alive"]}
        # Only Ray's message says where a worker that never started was.
        is_node_lost = worker.node in lost or (isinstance(error, RayActorError) and "its node has died" in str(error))
        if worker.node is None:
            self._failed_starts += not is_node_lost
            if self._failed_starts >= _ATTEMPTS * max(node["Resources"].get("CPU", 1) for node in nodes):
                raise RunError(f"Rollout workers keep dying at their start. Is pmt-ray on every node?\n{error}")
            return
        who = batch.describe(worker)
        if batch.put_back(worker, not is_node_lost) >= _ATTEMPTS:
            raise error if isinstance(error, RunError) else _crashed(who, error)
        while self._idle:  # They may have died too, and its work would get the blame for each.
            self._wait_for(self._idle.pop())

    def _end(self, workers: list[Worker]) -> None:
        if workers:
            ray.wait([worker.actor.close.remote() for worker in workers], num_returns=len(workers), timeout=5)
        for worker in workers:
            self._kill(worker)

    def _tell_of_silence(self, batch: Batch) -> None:
        for worker in self._busy.values():
            if worker.silence.is_long() and (who := batch.describe(worker)) and who not in self._named_as_silent:
                self._named_as_silent.add(who)
                worker.silence.tell(who)


def _crashed(who: str | None, error: Exception) -> RunError:
    cause = "ran out of memory" if isinstance(error, OutOfMemoryError) else "crashed its process, or had it killed,"
    advice = " To see where, run it without Ray: pmt plan on the study, or pmt policy check on the task."
    return RunError(f"{who or 'A worker'} {cause} {_ATTEMPTS} times. Finished blocks are kept.{advice * bool(who)}")
