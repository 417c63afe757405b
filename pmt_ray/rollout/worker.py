"""The rollout worker: a Ray actor that holds one `Shard`, and streams its jobs' blocks to the aggregator."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import ray

from pmt_ray.rollout.aggregator import Delivery
from pmt_ray.rollout.jobs import Job
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.process import prepare_process

_SECONDS_BETWEEN_NOTES = 1


@dataclass(frozen=True)
class PlayerRef:
    """A player in the object store. A worker fetches it only when it holds another."""

    label: str
    pickled: ray.ObjectRef


class RolloutWorker:
    def __init__(self, aggregator: Any, sample_size: int, driver_path: Sequence[str]):
        self._aggregator, self._sample_size = aggregator, sample_size
        prepare_process(driver_path)
        self._player: str | None = None
        self._shard: Shard | None = None
        self._job_number = self._steps = 0
        self._noted_at = 0.0

    def ready(self) -> str:
        """Its node. Returns once the actor has a CPU, so that no job waits on an actor that never gets one."""
        return ray.get_runtime_context().get_node_id()

    def run(self, number: int, job: Job, player: PlayerRef) -> None:
        """Returns when every block of the job is in the store."""
        if self._shard is None or self._player != job.player:
            self.close()
            self._shard = Shard(cloudpickle.loads(ray.get(player.pickled)), player.label, self._count_steps)
            self._player = job.player
        self._job_number, self._steps, self._noted_at = number, 0, time.monotonic()
        for block, steps in job.roll_out(self._shard):
            # Waiting for the write bounds what is in flight to one block a worker.
            ray.get(self._aggregator.add_block.remote(Delivery.of(block, steps, self._sample_size)))

    def close(self) -> None:
        if self._shard is not None:
            self._shard.close()
            self._shard = None

    def _count_steps(self, count: int) -> None:
        self._steps += count
        if time.monotonic() - self._noted_at > _SECONDS_BETWEEN_NOTES:
            self._aggregator.note_progress.remote(self._job_number, self._steps)
            self._noted_at = time.monotonic()
