import json
import shutil

import pytest

import pmt_ray
from pmt_ray.api import log_warnings
from tests.cluster.rig import assert_same_results
from tests.golden.runs import STUDIES, cached_files, changed_under_one_name

each_study = pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.stem)


@each_study
def test_numbers_change_only_with_a_revision(study, measure, tmp_path):
    golden, fresh = study.with_suffix(""), measure(study, tmp_path)
    assert changed_under_one_name(golden, tmp_path) == [], "raise the nearest _REVISION, then run: make golden"
    assert cached_files(tmp_path) == cached_files(golden), "after a new revision or simulator, run: make golden"
    assert_same_results(golden, fresh.path, rtol=1e-4, atol=1e-7)


@each_study
def test_a_stored_run_resumes_with_no_new_work(study, measure, tmp_path):
    folder = shutil.copytree(study.with_suffix(""), tmp_path / "run")
    written = {file: (folder / file).stat().st_mtime_ns for file in cached_files(folder)}
    manifest = measure(study, folder).manifest
    assert {file: (folder / file).stat().st_mtime_ns for file in cached_files(folder)} == written
    assert manifest.get("steps_rolled_out", 0) == manifest.get("seeds_trained", 0) == 0


@pytest.mark.slow
@each_study
def test_a_program_hears_once_each_warning_that_is_printed(study, caplog):
    run = pmt_ray.load(study.with_suffix(""))
    printed = [line.removeprefix("Warning: ") for line in str(run).splitlines() if line.startswith("Warning: ")]
    log_warnings(run)
    assert caplog.messages == printed


def test_a_changed_number_is_noticed(tmp_path):
    golden = STUDIES[0].with_name("reinforce")
    copy = shutil.copytree(golden, tmp_path / "run")
    file = min(cached_files(copy))
    content = json.loads((copy / file).read_text())
    content["rows"][1]["chance_rate"] *= 1.001
    (copy / file).write_text(json.dumps(content))
    assert changed_under_one_name(golden, copy) == [str(file)]
