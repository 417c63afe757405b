"""Runs that earlier releases stored must keep opening. Never regenerate the folders in stored_runs/."""

import shutil

import numpy as np
import pytest

from pmt_ray import load
from pmt_ray.report.page import report_folder, write_report
from pmt_ray.study.manifest import FORMAT_VERSION
from tests.conftest import ROOT
from tests.twins import scanned_return_time


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_opens_whole(version, tmp_path):
    folder = shutil.copytree(ROOT / f"tests/stored_runs/v{version}", tmp_path / "run")
    run = load(folder)
    assert (len(run.results), len(run.tasks), run.manifest["study"]["tau"]) == (3, 6, 30)
    for row in run.results.itertuples():
        rewards, per_start = np.asarray(run.trace(row.Index)), run.per_start(row.Index)
        times = [scanned_return_time(rewards, row.epsilon, row.reward_rate, start) for start in per_start["start"]]
        assert per_start["t_ret"].tolist() == times
        assert row.t_ret == pytest.approx(np.mean(times))
    write_report([run], report_folder([run], None))
    assert (folder / "figures/running_averages.png").exists()
