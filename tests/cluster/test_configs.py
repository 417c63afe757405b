import re
import shlex
import subprocess

import pytest
import ray
import typer
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from pmt_ray.cli import app
from tests.conftest import ROOT

CLUSTER = ROOT / "cluster"


def read(name):
    return yaml.safe_load((CLUSTER / name).read_text())


@pytest.mark.parametrize(("name", "spot"), [("aws.yaml", "'MarketType': 'spot'"), ("gcp.yaml", "'SPOT'")])
def test_launcher_configs_are_valid_closed_and_scale_from_zero(name, spot):
    config = prepare_config(read(name))
    validate_config(config)
    head, worker = (config["available_node_types"][kind] for kind in ("head", "worker"))
    assert (head["resources"], worker["min_workers"]) == ({"CPU": 0}, 0)
    assert (spot in str(worker), spot in str(head)) == (True, False)
    assert "0.0.0.0" not in str(config)
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]


def test_the_ray_job_scales_from_zero_and_runs_a_real_command():
    job = read("rayjob.yaml")["spec"]
    cluster = job["rayClusterSpec"]
    assert (cluster["rayVersion"], cluster["enableInTreeAutoscaling"]) == (ray.__version__, True)
    assert cluster["workerGroupSpecs"][0]["minReplicas"] == 0
    _, name, *arguments = shlex.split(job["entrypoint"])
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert (ROOT / str(parsed["study"]).removeprefix("/opt/pmt-ray/")).is_file()


@pytest.mark.slow
def test_the_slurm_script_parses_and_the_image_copies_what_exists():
    subprocess.run(["bash", "-n", CLUSTER / "slurm.sh"], check=True)
    copied = " ".join(re.findall(r"^COPY (.*) \S+$", (CLUSTER / "Dockerfile").read_text(), re.MULTILINE)).split()
    allowed = re.findall("^!(.*)", (CLUSTER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == sorted(name for name in allowed if (ROOT / name).exists())
