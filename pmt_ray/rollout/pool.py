"""Handing jobs to rollout workers until the store holds every trace."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pmt_ray.errors import RunError
from pmt_ray.policies.protocol import Agent
from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.cluster import ONE_THREAD, gpu_share, own_errors
from pmt_ray.rollout.jobs import Job
from pmt_ray.rollout.layout import Layout
from pmt_ray.rollout.store import Store
from pmt_ray.rollout.worker import AgentRef, RolloutWorker

_ATTEMPTS = 3


def roll_out(
    store: Store,
    traces: Sequence[Layout],
    jobs: Sequence[Job],
    agents: Mapping[str, tuple[str, Agent]],
    workers: int,
    on_progress: Callable[[int], None],
) -> None:
    """Run `jobs`, and write `traces` from their blocks and the stored ones. `agents` are labelled, by fingerprint."""
    gpus = gpu_share(workers) if any(agents[job.agent][1].device == "cuda" for job in jobs) else 0
    # It takes no CPU, so that a cluster of one CPU can run a worker.
    beside_driver = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    aggregator: Any = (
        ray.remote(Aggregator).options(num_cpus=0, scheduling_strategy=beside_driver).remote(store, traces)
    )
    pool = _Pool(aggregator, jobs, agents, max((trace.reservoir_size for trace in traces), default=0), gpus)
    try:
        with own_errors():
            adopted = aggregator.adopt_stored_blocks.remote()
            for _ in range(min(workers, len(jobs))):
                pool.add_worker()
            ray.get(adopted)
            while pool.unfinished:
                pool.serve(timeout=0.5)
                on_progress(ray.get(aggregator.steps_done.remote()))
    except RayActorError as error:
        raise RunError(f"The aggregator was lost. Run the same command to go on.\n{error}") from None
    finally:
        pool.close()
        ray.kill(aggregator)


class _Pool:
    def __init__(
        self,
        aggregator: Any,
        jobs: Sequence[Job],
        agents: Mapping[str, tuple[str, Agent]],
        sample_size: int,
        gpus: float,
    ):
        self._aggregator, self._jobs, self._sample_size, self._gpus = aggregator, jobs, sample_size, gpus
        self.unfinished = len(jobs)
        # Taken from the end, so the longest go first and the workers finish together.
        self._queues: dict[str, list[int]] = defaultdict(list)
        for number in sorted(range(len(jobs)), key=lambda number: jobs[number].steps):
            self._queues[jobs[number].agent].append(number)
        self._agents = {
            key: AgentRef(agents[key][0], ray.put(cloudpickle.dumps(agents[key][1]))) for key in self._queues
        }
        self._held: dict[Any, str | None] = {}  # the agent of each live worker
        self._calls: dict[ray.ObjectRef, tuple[Any, int | None]] = {}  # its worker, and its job if it is one
        self._deaths: Counter[int | None] = Counter()

    def add_worker(self) -> None:
        actor = ray.remote(RolloutWorker).options(num_cpus=1, num_gpus=self._gpus, runtime_env={"env_vars": ONE_THREAD})
        worker: Any = actor.remote(self._aggregator, self._sample_size, sys.path)
        self._held[worker] = None
        self._calls[worker.ready.remote()] = worker, None

    def serve(self, timeout: float) -> None:
        """Wait for a worker to come free, then give every free worker its next job."""
        ray.wait(list(self._calls), timeout=timeout)
        for call in ray.wait(list(self._calls), num_returns=len(self._calls), timeout=0)[0]:
            worker, number = self._calls.pop(call)
            try:
                ray.get(call)
            except RayActorError as error:
                self._replace(worker, number, error)
                continue
            self.unfinished -= number is not None
            self._assign(worker)

    def close(self) -> None:
        for worker in self._held:
            ray.kill(worker)

    def _assign(self, worker: Any) -> None:
        waiting = [agent for agent, queue in self._queues.items() if queue]
        if not waiting:
            ray.wait([worker.close.remote()], timeout=5)
            ray.kill(worker)
            del self._held[worker]
            return
        agent = self._held[worker]
        if agent is None or agent not in waiting:
            holders = Counter(self._held.values())
            agent = self._held[worker] = max(waiting, key=lambda key: len(self._queues[key]) / (1 + holders[key]))
        number = self._queues[agent].pop()
        self._calls[worker.run.remote(number, self._jobs[number], self._agents[agent])] = worker, number

    def _replace(self, worker: Any, number: int | None, error: RayActorError) -> None:
        ray.kill(worker)
        del self._held[worker]
        self._deaths[number] += 1
        if self._deaths[number] >= _ATTEMPTS:
            when = "at its start" if number is None else f"on a block of {self._agents[self._jobs[number].agent].label}"
            raise RunError(f"A rollout worker died {_ATTEMPTS} times {when}. Finished blocks are kept.\n{error}")
        if number is not None:
            self._queues[self._jobs[number].agent].append(number)
        self.add_worker()
