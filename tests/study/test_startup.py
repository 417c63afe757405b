"""What keeps a study's start short: modules that are not loaded, and work that is done during a wait."""

import json
import logging
import subprocess
import sys
from unittest.mock import patch

import pytest

from pmt_ray.storage import Folder
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


def loaded_by(program, *modules):
    last_line = f"import json, sys; print(json.dumps(sorted({set(modules)} & set(sys.modules))))"
    return json.loads(subprocess.check_output([sys.executable, "-c", f"{program}\n{last_line}"], cwd=ROOT))


def test_the_driver_starts_its_workers_before_it_loads_tune_or_drawing():
    program = (
        "import pmt_ray.api, pmt_ray.study.ray_engine; from pmt_ray.kinds.table import load_study\n"
        "pmt_ray.api.plan_study(load_study({'tasks': ['CartPole'], 'policy': 'random', 'tau': 10}))"
    )
    assert loaded_by(program, "ray", "ray.tune", "matplotlib", "torch", "cv2", "mujoco", "scipy.sparse") == ["ray"]


def test_a_worker_loads_no_tables_tune_or_drawing():
    program = (
        "import numpy, pmt_ray.rollout.worker; from pmt_ray.rollout.store import Steps, block_file\n"
        "block_file(Steps(numpy.ones(3), numpy.ones(3)))"
    )
    assert loaded_by(program, "pandas", "ray.tune", "matplotlib", "torch", "cv2", "mujoco") == []


def test_a_trial_that_estimates_loads_no_simulator_or_drawing():
    program = "import pmt_ray.study.trials, pmt_ray.kinds.mixing.rates"
    assert loaded_by(program, "mujoco", "ale_py", "cv2", "matplotlib", "torch", "tensorboardX") == []


def test_tensorboards_writer_is_loaded_without_torch_which_can_be_loaded_later():
    program = (
        "import importlib.util; from pmt_ray.study.trials import load_tensorboard_writer\n"
        "load_tensorboard_writer(); assert importlib.util.find_spec('torch')"
    )
    assert loaded_by(program, "tensorboardX", "torch") == ["tensorboardX"]


@pytest.mark.usefixtures("run_study")
def test_the_driver_works_once_and_quietly_while_trials_start_in_plain_processes(tmp_path, caplog):
    from pmt_ray.study.trials import run_trials

    def reports(cell):
        import os

        import ray

        return [{"settings": len(ray.get_runtime_context().runtime_env), "no_fork": os.environ["PL_DISABLE_FORK"]}]

    calls, logger = [], logging.getLogger("ray.tune.utils.util")
    with (
        patch("ray.tune.utils.util.warn_if_slow.DEFAULT_THRESHOLD", 0),
        patch("ray.tune.utils.util.START_OF_TIME", 0),  # Tune is silent in its first minute.
        patch.object(logger, "handlers", [caplog.handler]),
        caplog.at_level(logging.WARNING, logger.name),
    ):
        results = run_trials(
            Folder.at(tmp_path),
            [{}] * 2,
            reports,
            1,
            lambda *told: calls.append(told),
            meanwhile=lambda: calls.append("work"),
        )
    assert (calls[0], calls.count("work")) == ("work", 1)
    assert [(result.metrics["settings"], result.metrics["no_fork"]) for result in results] == [(0, "1")] * 2
    assert ("on_step_begin" in caplog.text, "callbacks.on_step_end" in caplog.text) == (True, False)
    assert len(list(tmp_path.glob("tune/*/events.out.tfevents.*"))) == 2
