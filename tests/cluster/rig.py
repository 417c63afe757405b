"""Real Ray clusters on this machine's loopback address, and the commands that the manual gives for them."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
import ray  # noqa: F401  It brings psutil with it.

# isort: split
import psutil

from pmt_ray import load
from pmt_ray.ray_release import has_tokens
from tests.conftest import ROOT

# Generous, because a busy machine is no fault.
PATIENCE = 600
# `ray start` leaves daemons. As their subreaper (Linux), this keeps them ours to find and to end.
ADOPTS_DAEMONS = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1)
subprocess.check_call(sys.argv[1:])
print("The node is adopted.", flush=True)
while os.wait():
    pass
"""


def documented(heading):
    """The shell example under a heading of docs/how-to/clusters.md, less the token if this Ray has none."""
    section = (ROOT / "docs/how-to/clusters.md").read_text(encoding="utf-8").split(f"## {heading}\n")[1]
    lines = re.search("```sh\n(.*?)```", section, re.DOTALL)[1].splitlines()
    if has_tokens():
        return lines
    return [line.replace(" RAY_AUTH_MODE=token", " ") for line in lines if "get-auth-token" not in line]


def wait_for(condition, pause=0.3):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def can_mount():
    command = ["unshare", "--mount", "mount", "-t", "tmpfs", "none", tempfile.gettempdir()]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


def assert_same_results(first, second, **tolerance):
    first, second = load(first), load(second)
    for name, table in first.tables.items():
        other = second.tables[name]
        if first.manifest.get("kind") == "learner" and "policy" in table:  # Each points into its own folder.
            other = other.assign(policy=other["policy"].str.replace(second.path, first.path))
        pd.testing.assert_frame_equal(table, other, obj=name, **tolerance or {"check_exact": True})


def family_of(process):
    with suppress(psutil.Error):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def running(process, title):
    """Those that descend from `process`, and have `title` in the start of their command."""
    found = []
    for member in family_of(process):
        with suppress(psutil.Error):
            found += [member] * (title in " ".join(member.cmdline()[:2]))
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Rig:
    """A shell with a home of its own. It ends every process that it started, and no other."""

    def __init__(self, folder):
        self.folder, self.started = Path(folder), []
        self.home = Path(tempfile.mkdtemp(prefix="pmt", dir="/tmp"))  # Ray's sockets need a short path.
        # A head that finds this does not ask cloud metadata addresses where it is.
        (self.home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_", "AWS_"))} | {
            "HOME": str(self.home),
            "PWD": str(self.folder),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            # `make check-old-ray` chooses its Ray by this.
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "MPLCONFIGDIR": matplotlib.get_cachedir(),
            "RAY_TMPDIR": str(self.home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",
            "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": str(PATIENCE),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        kill(members := [member for process in self.started for member in family_of(process)])
        for process in self.started:
            process.wait()
        psutil.wait_procs(members, timeout=30)  # Until then a head has its ports, and the next test would skip.
        shutil.rmtree(self.home, ignore_errors=True)

    def start(self, line):
        with open(log := self.folder / f"{len(self.started)}.log", "w") as file:
            process = subprocess.Popen(self._words(line), cwd=self.folder, env=self.env, stdout=file, stderr=file)
        process.log = log
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        assert process.wait(PATIENCE) == status, process.log.read_text()
        return process.log.read_text()

    def run(self, line, status=0):
        if line.startswith("export "):
            self.env |= dict(word.split("=") for word in self._words(line)[1:])
            return ""
        if line.startswith("ray start"):
            return self.start_node(line)
        return self.finish(self.start(line), status)

    def start_node(self, line):
        if sys.platform != "linux":
            pytest.skip("needs Linux")
        if "--head" in line and (is_listening(6379) or is_listening(8265)):
            pytest.skip("another Ray has the usual ports")
        # The agent's usual port is among those that the system gives out, and older Rays lose a job's log with 0.
        line += " --dashboard-agent-listen-port=8266 --object-store-memory=100000000" * ("--head" in line)
        node = self.start(f"python -c {shlex.quote(ADOPTS_DAEMONS)} {line}")
        wait_for(lambda: node.poll() is not None or "is adopted" in node.log.read_text())
        assert node.poll() is None, node.log.read_text()
        return node

    def _words(self, line):
        return [word.replace("$PWD", str(self.folder)) for word in shlex.split(line)]
