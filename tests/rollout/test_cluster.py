import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from pmt_ray.rollout.cluster import is_private
from tests.cluster.rig import psutil, wait_for
from tests.conftest import ROOT

# Ray is imported first, as in a user's script, so that its constants have already been read.
PROGRAM = """
import json, ray, psutil
from ray._private import ray_constants
ray_constants.ENABLE_RAY_CLUSTER = True
from pmt_ray.rollout.cluster import connected
with connected(workers=1):
    # As Tune's trials do, it has a runtime_env, so that the agent for those is listening.
    ray.get(ray.remote(lambda: 0).options(runtime_env={"env_vars": {"A": "a"}}).remote())
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in family for socket in process.net_connections()]
    print(json.dumps({
        "commands": [" ".join(process.cmdline()[:3]) for process in family],
        "addresses": [end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end],
    }))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads other processes' sockets")
def test_a_ray_that_we_start_stays_on_loopback_and_has_no_api_server():
    environment = {key: value for key, value in os.environ.items() if key != "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"}
    seen = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, env=environment, timeout=300))
    assert any("raylet" in command for command in seen["commands"])
    # That server is what asks cloud metadata addresses.
    assert not any("dashboard.py" in command for command in seen["commands"])
    assert not any(name in command for command in seen["commands"] for name in ("dashboard/agent.py", "DashboardAgent"))
    assert {address.removeprefix("::ffff:") for address in seen["addresses"]} - {"::1"} == {"127.0.0.1"}


CHANGED_RAY = """
import ray
from ray._private.node import Node
from pmt_ray.errors import InputError
from pmt_ray.rollout.cluster import connected
{change}
ray.init = None  # If the refusal fails, an open Ray must still not start.
try:
    with connected("local"):
        pass
except InputError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("del Node.start_api_server", "start_api_server"),
        ("ray.util.get_node_ip_address = lambda: '192.0.2.1'", "it would listen on 192.0.2.1"),
    ],
)
def test_a_ray_that_cannot_be_kept_off_the_network_is_not_started(change, reason):
    printed = subprocess.check_output([sys.executable, "-c", CHANGED_RAY.format(change=change)], cwd=ROOT, text=True)
    assert "cannot be kept off the network" in printed
    assert reason in printed


def test_a_ray_that_cannot_say_who_started_it_is_taken_for_a_cluster(run_study, monkeypatch):
    assert is_private()
    monkeypatch.delattr("ray._private.node.Node.is_head")
    assert not is_private()


KILLED = """
import os, re, ray, psutil
from pmt_ray.rollout.cluster import cluster_cpus, private_ray
is_agent = lambda process: re.search("RuntimeEnvAgent|runtime_env/agent", " ".join(process.cmdline()[:3]))
with private_ray(os.cpu_count() + 1):
    # Ray's own agent for runtime_env first tries for a minute to report the death.
    family = [child for child in psutil.Process().children(recursive=True) if not is_agent(child)]
    print(cluster_cpus(), *(child.pid for child in family), flush=True)
    os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_a_private_ray_may_have_more_cpus_than_the_machine_and_ends_with_a_killed_driver():
    def is_running(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    with subprocess.Popen([sys.executable, "-c", KILLED], cwd=ROOT, stdout=subprocess.PIPE) as driver:
        cpus, *family = map(int, driver.stdout.readline().split())
    assert (cpus, len(family) > 3) == (os.cpu_count() + 1, True)
    wait_for(lambda: not any(map(is_running, family)))


IN_A_CONTAINER = """
import os, ray
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from pmt_ray.rollout.cluster import connected
with connected("local", workers=1):
    print(ray.get(ray.remote(lambda: 7).remote()), is_token_auth_enabled())
    folder = ray.get_runtime_context().get_temp_dir()
print(os.path.lexists(folder))
"""


@pytest.mark.slow
def test_ray_starts_with_a_token_under_a_long_tmpdir_and_a_home_that_cannot_be_written(tmp_path):
    (temporary := tmp_path / ("任务" * 20)).mkdir()
    (tmp_path / ".ray").touch()  # Not even root can make a folder where a file is.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("RAY_AUTH", "RAY_TMPDIR"))}
    environment |= {"TMPDIR": str(temporary), "HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", IN_A_CONTAINER], cwd=ROOT, env=environment, timeout=300)
    assert printed.split() == [b"7", b"True", b"False"]
    assert list(temporary.glob("ray/session_2*/logs/raylet.out"))
