import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import pmt_ray
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_agent
from pmt_ray.rollout.process import use_one_thread
from tests.toy_envs import payout

# No test may reach the real Hub. Those of downloading name a server of their own.
os.environ["HF_HUB_OFFLINE"] = "1"
# Nor may the S3 client ask a cloud's metadata address where it is.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests run side by side, and a library's threads would spin while they wait for a core.
use_one_thread()
# Ray lowers its workers' priority, and tests that run beside them would starve them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SWEEP = {
    "tasks": [payout("low", mean=1, noise=1), payout("high", mean=3, noise=1), "CartPole"],
    "policy": "random",
    "tau": [10, 40],
    "num_tasks": [2, 3],
    "horizon": 150,
    "rel_error": [0.3, 0.1],
    "starts": 200,
    "seeds": 2,
}


def agent_for(source, env, zoo_dir=None, actions=None, trust=False, **kwargs):
    return load_agent(source, resolve_task(env, kwargs, ROOT), Loading(ROOT, zoo_dir, actions, trust=trust))


def pmt(*arguments, cwd=ROOT, **environment):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "pmt_ray", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="session")
def zoo_dir():
    if not os.environ.get("PMT_ZOO_DIR"):
        pytest.skip("needs the zoo's agents: set PMT_ZOO_DIR to a clone of DLR-RM/rl-trained-agents")
    return Path(os.environ["PMT_ZOO_DIR"])


@pytest.fixture(scope="session")
def atari_dir():
    if not os.environ.get("PMT_ATARI_DIR"):
        pytest.skip("needs the weights that studies/recurrent_atari.py describes: set PMT_ATARI_DIR to their folder")
    return Path(os.environ["PMT_ATARI_DIR"])


@pytest.fixture(scope="session")
def run_study():
    """pmt_ray.run, on one real Ray of two CPUs that the tests share. A second worker takes seconds to start."""
    from pmt_ray.rollout.cluster import connected

    with connected("local", workers=2):
        yield lambda study, out, workers=1: pmt_ray.run(study, out, workers=workers, quiet=True)


@pytest.fixture(scope="session")
def sweep_run(run_study, tmp_path_factory):
    return run_study(SWEEP, tmp_path_factory.mktemp("runs") / "sweep", workers=2)
