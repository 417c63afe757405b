"""The aggregator as a Ray actor beside the driver. It imports no simulator, so that it starts quickly."""

from collections.abc import Sequence
from typing import Any

import ray

from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.cluster import beside_driver
from pmt_ray.rollout.layout import Layout
from pmt_ray.rollout.store import Store

_UPLOADS_AT_ONCE = 32


class AggregatorActor(Aggregator):
    def __init__(self, arguments: bytes):
        super().__init__(*ray.get(ray.cloudpickle.loads(arguments)))


def start_aggregator(store: Store, traces: Sequence[Layout]) -> Any:
    threads = 1 if store.folder.is_local else _UPLOADS_AT_ONCE
    # Ray frees an actor's large arguments, and then cannot restart it. A pickled reference pins them.
    arguments = ray.cloudpickle.dumps(ray.put((store, traces)))
    return ray.remote(AggregatorActor).options(max_concurrency=threads, **beside_driver()).remote(arguments)
