import json

import jsonschema
import pytest
import yaml

from pmt_ray.api import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.study.file import read_study
from scripts import write_keys
from tests.conftest import ROOT, pmt_here

STUDIES = sorted((ROOT / "studies").glob("*.yaml"))
SCHEMA = json.loads(write_keys.SCHEMA.read_text(encoding="utf-8"))


def faults(keys):
    return list(jsonschema.Draft7Validator(SCHEMA).iter_errors(keys))


def test_the_schema_and_the_manuals_keys_are_up_to_date():
    stale = [path.name for path, text in write_keys.files().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run: make keys"


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * ("atari" in path.stem)) for path in STUDIES],
)
def test_every_example_fits_the_schema_and_can_be_planned(path, request):
    keys, overrides = read_study(path), {}
    assert faults(keys) == []
    if path.stem == "continual_world":
        pytest.importorskip("metaworld", reason="needs the environment of: make install-continual-world")
    elif path.stem == "recurrent_atari":
        overrides = {"policy": f"python:recurrent_atari:Agent:{request.getfixturevalue('atari_dir')}"}
    elif path.stem.endswith("_atari"):
        overrides = {"policy": "bundled"}  # The zoo's Atari agents are only on the Hub.
    elif "zoo:" in str(keys):
        overrides = {"zoo_dir": request.getfixturevalue("zoo_dir")}
    assert plan_study(study := load_study(path, overrides))
    assert len(study.cells) > 1


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("{tasks: [Ant], tau: ['10_000', 5], starts: all}", True),
        ("{tasks: [Ant], tua: 5}", False),
        ("{tasks: [Ant], tau: 5, method: resample}", False),
        ("{tasks: [Ant], tau: 5, include: [{tau: long}]}", False),
        ("{kind: reinforce, num_tasks: 3, tau: episode}", True),
        ("{kind: reinforce, num_tasks: 3, tau: 5, horizon: 5}", False),
        ("{kind: tabular, env: {family: spatial}, agents: {q_learning: {batch: 5}}}", False),
        ("{kind: chains, env: {family: spatial}}", False),
    ],
)
def test_the_schema_marks_slips(text, fits):
    assert (faults(yaml.safe_load(text)) == []) == fits


def test_examples_are_written_out_and_edits_are_kept(tmp_path):
    assert f"{len(STUDIES)} studies" in pmt_here("examples", cwd=tmp_path).stdout
    assert (tmp_path / "studies/sarsa.py").read_bytes() == (ROOT / "studies/sarsa.py").read_bytes()
    assert pmt_here("examples", cwd=tmp_path).returncode == 0

    (tmp_path / "studies/quickstart.yaml").write_text("mine")
    refused = pmt_here("examples", cwd=tmp_path)
    assert (refused.returncode, "quickstart.yaml differs" in refused.stderr) == (2, True)
    assert (tmp_path / "studies/quickstart.yaml").read_text() == "mine"
