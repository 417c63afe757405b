"""Being connected to Ray: the caller's own, a cluster's, or a private one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pmt_ray.errors import InputError, RunError
from pmt_ray.ray_release import check_tokens
from pmt_ray.rollout.private_ray import init_quietly, private_ray

_MOST_WORKERS = 1000
_MOST_RESTARTS = 30


@contextmanager
def connected(address: str | None = None, workers: int | None = None) -> Iterator[int]:
    """Be connected to Ray, and give the most workers to use. A caller's own connection is used and left open."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "token":
        check_tokens()
    with ExitStack() as stack:
        if not ray.is_initialized():
            # `ray job submit` sets RAY_ADDRESS.
            address = address or os.environ.get("RAY_ADDRESS") or "local"
            if address == "local":
                workers = workers and min(workers, os.cpu_count() or 1)
                stack.enter_context(private_ray(workers))
            else:
                stack.callback(ray.shutdown)
                _join(address)
        # Any other cluster may grow, if it is asked to.
        yield workers or (max(1, cluster_cpus()) if is_private() else _MOST_WORKERS)


def is_private() -> bool:
    """Whether this is a Ray of one node, that this process started."""
    try:
        from ray._private.worker import global_worker

        return global_worker.node.is_head()
    except (ImportError, AttributeError):  # No public call tells, and what is done for a cluster works on one node too.
        return False


def cluster_cpus() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


def beside_driver() -> dict[str, Any]:
    """Options for an actor that serves the others. It takes no CPU, so that a head without one can hold it."""
    place = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": place, "max_restarts": _MOST_RESTARTS, "max_task_retries": -1}


@contextmanager
def own_errors() -> Iterator[None]:
    """Raise our errors from actors and trials as themselves, not wrapped in Ray's traceback."""
    try:
        yield
    except RayTaskError as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if isinstance(cause, InputError | RunError | OSError):
            raise cause from None
        raise


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(f"--address: give the head's HOST:PORT or auto, not {address}. From afar, use ray job submit.")
    try:
        init_quietly(address)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--address: no Ray cluster at {address}. Leave it out to run here. ({error})") from None
