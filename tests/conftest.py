import gc
import inspect
import io
import os
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock
from hypothesis import settings
from rich.console import Console

import pmt_ray
from pmt_ray.api import out_folder, plan_study, write_report
from pmt_ray.cli import main
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.kinds.table import kind_named, load_study
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.process import use_one_thread
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from pmt_ray.study.manifest import RUN, claim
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


def pytest_collection():
    gc.disable()  # Imports leave little garbage, and looking for it is a fifth of their time.


def pytest_collection_finish():
    from pmt_ray.report.drawing import STYLE

    # Embedding TrueType is a quarter of a report's time. The reports that `pmt` writes still do it.
    STYLE["pdf.fonttype"] = 3
    # RLlib's connectors call inspect.stack(). For each frame of pytest-xdist that belongs to no module, it would search
    # all modules every time.
    for frame in inspect.stack():
        inspect.modulesbyfile.setdefault(frame.filename, "")
    gc.freeze()  # Each full collection would walk through all of torch and RLlib.
    gc.set_threshold(20_000)
    gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "run_study" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def first_is_quick(cases):
    """Cases that each simulate for a second or so. `make check` runs the first, and `make test` all."""
    first, *others = cases
    return [
        first,
        *(pytest.param(*case if isinstance(case, tuple) else [case], marks=pytest.mark.slow) for case in others),
    ]


def without_figures():
    """A context or a decorator in which a report has all its text and tables, but its figures are empty files."""
    return patch("pmt_ray.report.drawing.Picture.render", lambda picture, file_format: b"")


def agent_for(source, env, zoo_dir=None, actions=None, trust=False, **kwargs):
    return load_player(source, resolve_task(env, kwargs, ROOT), Loading(ROOT, zoo_dir, actions, trust=trust))


def pmt(*arguments, cwd=ROOT, **environment):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "pmt_ray", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)


def pmt_here(*arguments, cwd=ROOT):
    """The same in this process, which has paid for its imports."""
    command, streams = ["pmt", *map(str, arguments)], [io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2)]
    with (
        chdir(cwd),
        patch.object(sys, "argv", command),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    printed = [stream.detach().getvalue().decode() for stream in streams]
    return subprocess.CompletedProcess(command, ended.value.code, *printed)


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
def measure_on_ray(run_study):
    """The same without its report, which takes seconds to draw."""
    return patch("pmt_ray.api.write_report", lambda runs, folder: None)(run_study)


@pytest.fixture(scope="session")
def experiment_of(measure_on_ray, tmp_path_factory):
    """The folder of the Tune experiment that a run's study gives on Ray. Its results come from the run's cache."""

    def experiment(run):
        copy = shutil.copytree(run.path, tmp_path_factory.mktemp("tuned") / "run")
        return f"{measure_on_ray(run.manifest['study'], copy).path}/tune"

    return experiment


@pytest.fixture(scope="session")
def measure():
    """A study's run, made in this process, without a report."""

    def in_this_process(source, out):
        study = load_study(source)
        folder, plan = out_folder(study, out), plan_study(study)
        claim(folder, RUN)
        kind_named(study.kind).carry_out(plan, Engine(folder, Console(quiet=True)))
        return pmt_ray.load(folder.address)

    return in_this_process


@pytest.fixture(scope="session")
def run_here(measure):
    """The same with its report."""

    def with_report(source, out):
        write_report([run := measure(source, out)], Folder.at(run.path))
        return run

    return with_report


@pytest.fixture(scope="session")
def run_undrawn(run_here):
    """The same with a report whose figures are empty, which saves seconds."""
    return without_figures()(run_here)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """Where the first of pytest's processes to need a thing leaves it for the others."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session")
def sweep_run(run_undrawn, shared_folder):
    folder = shared_folder / "sweep"
    with FileLock(f"{folder}.lock"):
        return pmt_ray.load(folder) if (folder / "report.html").exists() else run_undrawn(SWEEP, folder)


@pytest.fixture(scope="session")
def sweep_experiment(sweep_run, experiment_of, shared_folder):
    link = shared_folder / "sweep_experiment"
    with FileLock(f"{link}.lock"):
        if not link.exists():
            link.symlink_to(experiment_of(sweep_run))
    return str(link.resolve())
