import gzip
import os
import re
import shlex
import subprocess
from pathlib import Path

import jsonschema
import pytest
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
    assert min(config["max_workers"], worker["max_workers"]) * worker["resources"]["CPU"] >= 1000


def test_the_ray_job_scales_from_zero_and_runs_a_real_command():
    job = read("rayjob.yaml")["spec"]
    cluster = job["rayClusterSpec"]
    in_the_image = re.search(r"^ray==([\d.]+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert (cluster["rayVersion"], cluster["enableInTreeAutoscaling"]) == (in_the_image, True)
    assert cluster["workerGroupSpecs"][0]["minReplicas"] == 0
    _, name, *arguments = shlex.split(job["entrypoint"])
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert (ROOT / str(parsed["study"]).removeprefix("/opt/pmt-ray/")).is_file()


def test_the_ray_job_reaches_a_thousand_cpus_and_every_pod_can_pull_the_image():
    job = read("rayjob.yaml")["spec"]
    head, (workers,) = job["rayClusterSpec"]["headGroupSpec"], job["rayClusterSpec"]["workerGroupSpecs"]
    pods = [template["spec"] for template in (job["submitterPodTemplate"], head["template"], workers["template"])]
    assert [pod["imagePullSecrets"] for pod in pods] == [[{"name": "pmt-ray-registry"}]] * 3
    _, on_head, on_worker = (pod["containers"][0] for pod in pods)
    assert on_worker["envFrom"] == on_head["envFrom"], "both write to the store"
    assert workers["maxReplicas"] * int(on_worker["resources"]["limits"]["cpu"]) >= 1000


def closed(schema):
    """Kubernetes drops a key that it does not know, where this schema refuses it."""
    if "properties" in schema:
        properties = {key: closed(part) for key, part in schema["properties"].items()}
        return schema | {"properties": properties, "additionalProperties": False}
    return schema | {key: closed(schema[key]) for key in ("items", "additionalProperties") if key in schema}


def test_the_ray_job_fits_kuberays_schema():
    if not os.environ.get("PMT_REFERENCE_DIR"):
        pytest.skip("needs KubeRay's RayJob CRD: set PMT_REFERENCE_DIR to a folder with kuberay_rayjob_crd.yaml.gz")
    with gzip.open(Path(os.environ["PMT_REFERENCE_DIR"], "kuberay_rayjob_crd.yaml.gz")) as file:
        definition = yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]
    job = read("rayjob.yaml")
    versions = {f"{definition['group']}/{version['name']}": version for version in definition["versions"]}
    assert (job["kind"], versions[job["apiVersion"]]["served"]) == (definition["names"]["kind"], True)
    validator = jsonschema.Draft4Validator(closed(versions[job["apiVersion"]]["schema"]["openAPIV3Schema"]))
    validator.validate(job)

    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["envForm"] = []
    with pytest.raises(jsonschema.ValidationError, match="envForm"):
        validator.validate(job)


def test_the_image_is_for_x86_and_takes_torch_from_the_index_that_it_is_given():
    steps = (CLUSTER / "Dockerfile").read_text().replace("\\\n", "")
    assert re.findall(r"^FROM (\S+)", steps, re.MULTILINE) == ["--platform=linux/amd64"]
    # The project's own install would otherwise take the torch that has CUDA.
    first_install = re.search("^RUN pip install (.*)", steps, re.MULTILINE)[1]

    def arguments(**given):
        return subprocess.run(["/bin/sh", "-c", f"echo {first_install}"], env=given, capture_output=True, text=True)

    assert arguments(TORCH_INDEX="somewhere").stdout.split()[-3:] == ["--index-url", "somewhere", "torch"]
    assert "TORCH_INDEX: is missing" in arguments().stderr


@pytest.mark.slow
def test_the_slurm_script_parses_and_the_image_copies_what_exists():
    subprocess.run(["bash", "-n", CLUSTER / "slurm.sh"], check=True)
    copied = " ".join(re.findall(r"^COPY (.*) \S+$", (CLUSTER / "Dockerfile").read_text(), re.MULTILINE)).split()
    allowed = re.findall("^!(.*)", (CLUSTER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == sorted(name for name in allowed if (ROOT / name).exists())
