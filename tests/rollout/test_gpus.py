import json
import os
import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray.rollout.gpus import GpuNode, _smallest_memory, shares_on
from tests.conftest import ROOT

NODES = st.builds(GpuNode, st.integers(1, 200), st.integers(1, 8), st.none() | st.integers(1536, 144_000))
# A placement group has Ray fit the shares without starting a process for each.
PLACES_THE_SHARES = """
import json
from ray.util import placement_group
from pmt_ray.rollout.cluster import connected
from pmt_ray.rollout.gpus import gpu_shares

with connected("local", workers=1):
    workers, share = gpu_shares(1000)
    print(json.dumps([workers, share, placement_group([{"CPU": 1, "GPU": share}] * workers).wait(60)]))
"""


def filled(node, share):
    """How many workers each GPU of a node has, once no more fit."""
    held = [0] * node.gpus
    for gpu in range(node.gpus):
        while sum(held) < node.cpus and (held[gpu] + 1) * Fraction(str(share)) <= 1:
            held[gpu] += 1
    return held


@given(st.lists(NODES, min_size=1, max_size=4), st.integers(1, 1000))
def test_every_worker_finds_a_place_and_no_gpu_runs_out_of_memory(nodes, most):
    workers, share = shares_on(nodes, most)
    assert 1 <= workers <= min(most, sum(sum(filled(node, share)) for node in nodes))
    assert all(max(filled(node, share)) * 1536 <= (node.mib or 3 * 1536) for node in nodes)


@pytest.mark.parametrize(
    ("nodes", "most", "expected"),
    [
        ([(64, 1, 15_360)], 1000, (10, 0.1)),
        ([(64, 1, None)], 1000, (3, 0.3333)),
        ([(64, 1, 1024)], 1000, (1, 1.0)),
        ([(8, 1, 81_559)], 1000, (8, 0.125)),
        ([(64, 4, 81_559)], 4, (4, 1.0)),
        ([(64, 1, 81_559), (64, 1, 15_360)], 1000, (20, 0.1)),
        ([(2, 1, 81_559), (64, 1, 81_559)], 10, (10, 0.125)),
    ],
)
def test_memory_or_cpus_limit_the_workers(nodes, most, expected):
    assert shares_on([GpuNode(*node) for node in nodes], most) == expected


def nvidia_smi(folder, script):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)


@pytest.mark.parametrize(
    ("script", "mib"),
    [
        ("echo '81559, Disabled'; echo '15360, [N/A]'", 15_360),
        ("echo '81559, Disabled'; echo '81559, Enabled'", None),
        ("echo '[N/A], [N/A]'", None),
        ("echo 'No devices were found'; exit 6", None),
        ("true", None),
        (None, None),
    ],
)
def test_a_memory_is_used_only_if_every_gpu_gives_its_own(script, mib, tmp_path, monkeypatch):
    if script:
        nvidia_smi(tmp_path, script)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert _smallest_memory() == mib


@pytest.mark.slow
def test_ray_asks_the_node_for_its_memory_and_places_every_share(tmp_path):
    nvidia_smi(tmp_path, "echo '11264, [N/A]'; echo '11264, [N/A]'")
    told = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RAY_OVERRIDE_RESOURCES": '{"GPU": 2, "CPU": 16}'}
    env = os.environ | told | {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
    printed = subprocess.check_output([sys.executable, "-c", PLACES_THE_SHARES], env=env, cwd=ROOT, text=True)
    assert json.loads(printed.splitlines()[-1]) == [14, 0.1428, True]
