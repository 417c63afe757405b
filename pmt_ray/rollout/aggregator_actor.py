"""The aggregator as a Ray actor beside the driver. It imports no simulator, so that it starts quickly."""

import threading
from collections.abc import Sequence
from typing import Any

import ray

from pmt_ray.rollout.aggregator import REQUESTS_AT_ONCE, Aggregator, Receipt
from pmt_ray.rollout.cluster import beside_driver
from pmt_ray.rollout.layout import Layout
from pmt_ray.rollout.store import Store


class AggregatorActor:
    """An `Aggregator` that also collects the workers' progress.

    Each call carries a *brief*, which names the store and the traces to write. So the actor can start before the work
    is known, and start again after it is lost.
    """

    def __init__(self) -> None:
        import pandas  # noqa: F401 (pyarrow would load it for the first trace, while the run waits.)

        self._lock = threading.Lock()
        self._held: tuple[bytes, Aggregator] | None = None
        self._efforts: dict[int, tuple] = {}

    def adopt_stored_blocks(self, brief: bytes) -> None:
        self._for(brief).adopt_stored_blocks()

    def add(self, brief: bytes, receipts: Sequence[Receipt], errand: int, effort: tuple) -> None:
        self._efforts[errand] = effort
        if receipts:
            self._for(brief).add(receipts)

    def finish(self, brief: bytes) -> None:
        self._for(brief).finish()

    def take_efforts(self) -> dict[int, tuple]:
        """The latest progress of each errand that has reported any since the last call, by its number."""
        return {errand: self._efforts.pop(errand) for errand in list(self._efforts)}

    def _for(self, brief: bytes) -> Aggregator:
        with self._lock:
            if not self._held or self._held[0] != brief:
                self._held = brief, Aggregator(*ray.get(ray.cloudpickle.loads(brief)))
            return self._held[1]


def start_aggregator() -> Any:
    return ray.remote(AggregatorActor).options(max_concurrency=REQUESTS_AT_ONCE, **beside_driver()).remote()


def brief_of(store: Store, traces: Sequence[Layout]) -> bytes:
    """The brief that tells an `AggregatorActor` to write these traces to this store."""
    # Pickled, the reference stays valid, and costs a call nothing to carry.
    return ray.cloudpickle.dumps(ray.put((store, traces)))
