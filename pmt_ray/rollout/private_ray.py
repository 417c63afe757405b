"""A Ray of one node that listens on loopback and contacts nothing.

Ray has no options for that, so this module replaces a few of its internals while it starts. CONTRIBUTING.md says how
to check the outcome on each release.
"""

import ipaddress
import logging
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from pmt_ray.errors import InputError
from pmt_ray.rollout.process import ONE_THREAD

# A socket's path may have 103 bytes on macOS and 107 on Linux, and Ray adds up to 64 to that of its folder.
_LONGEST_TEMPORARY_PATH = 39
_SHORT_PATHS = ("/tmp", "/var/tmp", "/dev/shm")
_ENVIRONMENT = {
    # Despite its name, turning this off selects 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # The dashboard's agent is not there to take them.
    "RAY_enable_metrics_collection": "0",
    # The input of each agent is then a pipe that closes when the raylet ends, however it ends.
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
}
_IDLE_AGENT = subprocess.list2cmdline([sys.executable, "-I", "-S", "-c", "open(0).read()"])
_AGENT_PORTS = ("metrics-agent-port", "metrics_export_port", "dashboard_agent_listen_port")


@contextmanager
def private_ray(cpus: int | None = None) -> Iterator[None]:
    """A context with a private Ray running. `cpus` is the machine's number by default, and may be more."""
    with ExitStack() as stack:
        folder = _temporary_folder(stack)
        _make_token_quietly()
        with patch.dict(os.environ, _ENVIRONMENT | ONE_THREAD), ExitStack() as patches:
            _keep_off_the_network(patches)
            _leave_out_what_is_not_needed(patches)
            stack.callback(ray.shutdown)
            # Ray takes any device under /dev/vfio for a TPU, and asks Google's metadata address about it.
            init_quietly("local", num_cpus=cpus, resources={"TPU": 0}, include_dashboard=False, _temp_dir=folder)
        yield


def init_quietly(address: str, **options: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Some releases give a tip about GPUs.
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)


def _keep_off_the_network(patches: ExitStack) -> None:
    try:
        patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        # Even with the dashboard and usage statistics off, Ray starts an API server that asks cloud metadata addresses
        # where it is. No option stops that, and nothing here needs the server.
        patches.enter_context(patch("ray._private.node.Node.start_api_server", return_value=None))
    except (ImportError, AttributeError) as error:
        raise _cannot_be_private(str(error)) from None
    if not ipaddress.ip_address(address := ray.util.get_node_ip_address()).is_loopback:
        raise _cannot_be_private(f"it would listen on {address}")


def _cannot_be_private(reason: str) -> InputError:
    return InputError(
        f"Ray {ray.__version__} cannot be kept off the network ({reason}), so it was not started. "
        "Install pmt-ray again, which brings a Ray that can be, or start a cluster yourself and give --address."
    )


def _leave_out_what_is_not_needed(patches: ExitStack) -> None:
    """These only save time and noise, so a Ray that lacks one starts without that saving."""
    for target, outcome in {
        # One node has nothing to scale, and no log is sent on. Each of these takes a second to start.
        "node.Node.start_monitor": None,
        "node.Node.start_log_monitor": None,
        # For each worker that dies it prints a page of guesses, which would bury our message about the task.
        "worker.listen_error_messages": None,
        # It imports the dashboard's libraries, to learn whether they are there.
        "utils.get_dashboard_dependency_error": ImportError(),
    }.items():
        with suppress(ImportError, AttributeError):
            patches.enter_context(patch(f"ray._private.{target}", return_value=outcome))

    with suppress(ImportError):
        from ray._private.services import start_ray_process

        def start(command: list[str], *arguments: Any, **options: Any) -> Any:
            return start_ray_process(_with_agents_port(_without_dashboard_agent(command)), *arguments, **options)

        patches.enter_context(patch("ray._private.services.start_ray_process", start))


def _without_dashboard_agent(command: list[str]) -> list[str]:
    """The raylet's command, with a process that only waits in place of the dashboard's agent.

    The real one costs a CPU-second. The raylet must have one, and ends if that does.
    """
    agent = "--dashboard_agent_command="
    if not any(word.startswith(agent) for word in command):
        return command
    # From Ray 2.54 it waits for the agent to choose these, unless told that there are none. A flag's last value counts.
    no_ports = [f"--{port}=-1" for port in _AGENT_PORTS if "--metrics-agent-port=0" in command]
    return [*command, agent + _IDLE_AGENT, *no_ports]


def _with_agents_port(command: list[str]) -> list[str]:
    """The raylet's command, with a free port chosen for the runtime_env agent.

    Otherwise the raylet waits for the agent to choose one, and the driver looks only once a second.
    """
    if "--runtime_env_agent_port=0" not in command:
        return command
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return [re.sub(r"(--runtime.env.agent.port=)0\b", rf"\g<1>{port}", word) for word in command]


def _temporary_folder(stack: ExitStack) -> str:
    """Where Ray would keep its files. If that path is too long for a socket, a short link, which `stack` removes."""
    usual = os.environ.get("TMPDIR", "/tmp") if sys.platform == "linux" else "/tmp"
    folder = Path(os.environ.get("RAY_TMPDIR", tempfile.gettempdir() if os.name == "nt" else usual), "ray").absolute()
    if len(bytes(folder)) <= _LONGEST_TEMPORARY_PATH:
        return str(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for place in _SHORT_PATHS:
        with suppress(OSError):
            link = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pmt-", dir=place)), "ray")
            link.symlink_to(folder)
            return str(link)
    raise InputError(f"The path {folder} is too long for Ray's sockets. Set RAY_TMPDIR to a folder with a short path.")


def _make_token_quietly() -> None:
    """Have Ray make its token now, in silence. It announces a new one from C++, past every logging setting."""
    try:
        from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    except ImportError:  # Tokens came with Ray 2.52.
        return

    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            try:
                ensure_token_if_auth_enabled()
            except (RuntimeError, OSError):  # The home is read-only. Ray's processes inherit a token saved nowhere.
                os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
                ensure_token_if_auth_enabled()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
