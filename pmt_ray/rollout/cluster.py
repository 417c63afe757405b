"""Joining a Ray cluster, or starting a private one that listens on loopback and contacts nothing."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pmt_ray.errors import InputError, RunError
from pmt_ray.rollout.process import ONE_THREAD

_MOST_WORKERS = 1000
_MOST_RESTARTS = 30
# A socket's path may have 103 bytes on macOS and 107 on Linux, and Ray adds up to 64 to that of its folder.
_LONGEST_TEMPORARY_PATH = 39
_SHORT_PATHS = ("/tmp", "/var/tmp", "/dev/shm")
# Despite its name, turning this off selects 127.0.0.1 on Linux too.
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def connected(address: str | None = None, workers: int | None = None) -> Iterator[int]:
    """Be connected to Ray, and give the most workers to use. A caller's own connection is used and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            # `ray job submit` sets RAY_ADDRESS.
            address = address or os.environ.get("RAY_ADDRESS") or "local"
            folder = _temporary_folder(stack) if address == "local" else None
            stack.callback(ray.shutdown)
            if folder:
                workers = workers and min(workers, os.cpu_count() or 1)
                _start_local(workers, folder)
            else:
                _join(address)
        # Any other cluster may grow, if it is asked to.
        yield workers or (max(1, cluster_cpus()) if is_private() else _MOST_WORKERS)


def is_private() -> bool:
    """Whether this is a Ray of one node, that this process started."""
    from ray._private.worker import global_worker

    return global_worker.node.is_head()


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


def _temporary_folder(stack: ExitStack) -> Path:
    """Ray's own, under TMPDIR. If its path is too long for a socket, a short link to it, which `stack` removes."""
    from ray._common.utils import get_default_ray_temp_dir

    folder = Path(get_default_ray_temp_dir()).absolute()
    if len(bytes(folder)) <= _LONGEST_TEMPORARY_PATH:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    for place in _SHORT_PATHS:
        with suppress(OSError):
            link = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pmt-", dir=place)), "ray")
            link.symlink_to(folder)
            return link
    raise InputError(f"The path {folder} is too long for Ray's sockets. Set RAY_TMPDIR to a folder with a short path.")


def _start_local(cpus: int | None, folder: Path) -> None:
    from ray._private import ray_constants, worker
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, Ray starts an API server that asks cloud metadata addresses
    # where it is. No option stops that, and nothing here needs the server.
    def skip_api_server(node: Node, **options: object) -> None:
        node._webui_url = None

    _make_token_quietly()
    with (
        patch.dict(os.environ, _PRIVATE | ONE_THREAD),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(Node, "start_api_server", skip_api_server),
        # One node has nothing to scale, and no log is sent on. Each of these takes a second to start.
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor"),
        # For each worker that dies it prints a page of guesses, which would bury our message about the task.
        patch.object(worker, "listen_error_messages"),
    ):
        ray.init("local", num_cpus=cpus, include_dashboard=False, _temp_dir=str(folder), **_QUIET)


def _make_token_quietly() -> None:
    """Ray's first start on a machine saves a token, and announces it from C++, past every logging setting."""
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            try:
                ensure_token_if_auth_enabled()
            except RuntimeError:  # The home is read-only. Ray's processes inherit a token that is saved nowhere.
                os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
                ensure_token_if_auth_enabled()
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(f"--address: give the head's HOST:PORT or auto, not {address}. From afar, use ray job submit.")
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--address: no Ray cluster at {address}. Leave it out to run here. ({error})") from None
