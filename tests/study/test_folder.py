"""What a run does to its folder: resuming, widening, and leaving other people's files alone."""

import json
import shutil

import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis

import pmt_ray
from pmt_ray import InputError
from pmt_ray.kinds.table import kind_named
from pmt_ray.storage import Folder
from pmt_ray.study.manifest import RUN, check_free
from tests.conftest import ROOT, first_is_quick
from tests.study.conftest import STUDY, stamps
from tests.toy_envs import payout


def test_running_again_keeps_what_is_stored_and_a_new_tau_rolls_out_only_itself(measure, first, tmp_path):
    blocks, cells = stamps(tmp_path / "blocks"), stamps(tmp_path / "cells")
    assert first.manifest["steps_rolled_out"] == 2 * 2 * 60 * 10

    again = measure(STUDY, tmp_path)
    assert again.manifest["steps_rolled_out"] == 0
    assert (stamps(tmp_path / "blocks"), stamps(tmp_path / "cells")) == (blocks, cells)
    pd.testing.assert_frame_equal(again.results, first.results, check_exact=True)

    wider = measure(STUDY | {"tau": [10, 30]}, tmp_path)
    assert wider.manifest["steps_rolled_out"] == 2 * 2 * 60 * 30
    assert blocks.items() <= stamps(tmp_path / "blocks").items()
    assert cells.items() < stamps(tmp_path / "cells").items()
    pd.testing.assert_frame_equal(wider.results.query("tau == 10"), first.results, check_exact=True)


def test_a_widened_study_has_one_experiment_with_all_its_cells(measure_on_ray, tmp_path):
    for taus in (10, [10, 30]):
        measure_on_ray(STUDY | {"tau": taus}, tmp_path)
    assert sorted(ExperimentAnalysis(str(tmp_path / "tune")).dataframe()["config/tau"]) == [10, 30]


def test_an_interrupted_run_goes_on_to_the_same_results(measure, first, tmp_path):
    lost = min((tmp_path / "blocks").iterdir())
    steps = len(pd.read_parquet(lost))
    lost.rename(f"{lost}.0.part")
    for name in ("traces", "cells"):
        shutil.rmtree(tmp_path / name)
    resumed = measure(STUDY, tmp_path)
    assert resumed.manifest["steps_rolled_out"] == steps
    pd.testing.assert_frame_equal(resumed.results, first.results, check_exact=True)


def test_changed_settings_are_never_served_from_the_cache(measure, first, tmp_path):
    changed = measure(
        STUDY | {"include": [{"seed": 1}, {"tasks": [payout(mean=1, noise=1), payout(mean=30)]}]}, tmp_path
    )
    rates = changed.results.groupby("cell")["reward_rate"].mean()
    assert rates[0] == first.results["reward_rate"].mean() != rates[1]
    assert rates[2] > 10


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "results.parquet"])
def test_someone_elses_files_are_never_touched(tmp_path, name):
    (tmp_path / name).write_text('{"name": "mine"}')
    before = stamps(tmp_path)
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=r"--out: .*Give a new or empty folder"):
            pmt_ray.run(STUDY, out)
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    "left", first_is_quick([None, b"", b'{"format": "pmt-ray r', b"\xff" * 99, b'{"format": "pmt-ray run"}'])
)
def test_a_run_that_lost_its_manifest_is_adopted(measure, first, tmp_path, left):
    (tmp_path / "tune/cell_0000").mkdir(parents=True)
    manifest = tmp_path / "manifest.json"
    manifest.unlink() if left is None else manifest.write_bytes(left)
    with pytest.raises(InputError, match="lost its manifest"):
        pmt_ray.load(tmp_path)
    with pytest.raises(InputError, match="holds a mixing run"):
        pmt_ray.run({"kind": "chain", "env": {"family": "spatial"}}, tmp_path)
    again = measure(STUDY, tmp_path)
    assert again.manifest["steps_rolled_out"] == 0
    pd.testing.assert_frame_equal(again.results, first.results, check_exact=True)


@pytest.mark.parametrize("kind", ["chain", "tabular", "reinforce"])
def test_a_run_of_any_kind_is_known_without_its_manifest(tmp_path, kind):
    shutil.copytree(ROOT / "tests/golden" / kind, tmp_path, dirs_exist_ok=True)
    reports = dict.fromkeys(kind_named(kind).report_paths(), b"")
    (folder := Folder.at(tmp_path)).write_together(reports, outdated=["manifest.json"])
    assert not check_free(folder, RUN)


@pytest.mark.parametrize("name", ["thesis.tex", "tune/mine/result.json", "manifest.json", "cells/mine.json"])
def test_rollouts_among_someone_elses_files_are_not_adopted(original, tmp_path, name):
    shutil.copytree(f"{original.path}/blocks", tmp_path / "blocks")
    Folder.at(tmp_path).write(name, b'{"name": "mine"}')
    before = stamps(tmp_path)
    with pytest.raises(InputError, match=f"holds other files .*{name.partition('/')[0]}"):
        pmt_ray.run(STUDY, tmp_path)
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({}, "holds no run"),
        ({"format": "pmt-ray run", "format_version": 1}, "has not finished"),
        ({"format": "pmt-ray run", "format_version": 99}, "Upgrade pmt-ray"),
    ],
)
def test_load_says_why_it_cannot(tmp_path, manifest, message):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        pmt_ray.load(tmp_path)
