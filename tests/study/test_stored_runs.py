"""Runs that earlier releases stored must keep opening. Never regenerate the folders in stored_runs/."""

import shutil

import numpy as np
import pandas as pd
import pytest

import pmt_ray
from pmt_ray import load
from pmt_ray.api import write_report
from pmt_ray.kinds.mixing.kind import KIND
from pmt_ray.kinds.mixing.rates import CELL_COLUMNS, COLUMNS
from pmt_ray.report.page import report_folder
from pmt_ray.study.manifest import FORMAT_VERSION
from tests.conftest import ROOT, without_figures
from tests.twins import scanned_return_time


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@without_figures()
def test_opens_whole(version, tmp_path):
    folder = shutil.copytree(ROOT / f"tests/stored_runs/v{version}", tmp_path / "run")
    run = load(folder)
    assert (len(run.results), len(run.tasks), run.manifest["study"]["tau"]) == (3, 6, 30)
    for row in run.results.query("method == 'resampled'").itertuples():
        assert len(np.asarray(run.trace(row.Index))) == row.env_steps
        assert run.per_start(row.Index)["t_ret"].mean() == pytest.approx(row.t_ret, rel=0.03)
    for row in run.results.query("method == 'direct'").itertuples():
        rewards, per_start = np.asarray(run.trace(row.Index)), run.per_start(row.Index)
        times = [scanned_return_time(rewards, row.epsilon, row.reward_rate, start) for start in per_start["start"]]
        assert per_start["t_ret"].tolist() == times
        assert row.t_ret == pytest.approx(np.mean(times))
    write_report([run], report_folder([run], None))
    assert (folder / "figures/running_averages.png").exists()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_run_from_before_the_rates_has_them_empty_until_it_is_run_again(version, measure, tmp_path, capsys):
    old = load(folder := shutil.copytree(ROOT / f"tests/stored_runs/v{version}", tmp_path / "run"))
    assert old.results[[*COLUMNS, *CELL_COLUMNS]].isna().all(axis=None)
    assert old.tables["comparisons"].empty
    KIND.summary([old]).print()
    assert "An earlier release stored no interval for ρ in every cell" in capsys.readouterr().out
    # How a pool grows may change between releases, so this one is left at its first size.
    for cell in old.manifest["study"].get("include", []):
        cell.pop("precision", None)
    new = measure(old.manifest["study"], folder)
    assert new.manifest["steps_rolled_out"] == 0
    assert new.results["reward_rate"][:2].tolist() == pytest.approx(old.results["reward_rate"][:2].tolist())
    assert new.results[["reward_rate_low", "reward_rate_high", "steps_needed"]].notna().all(axis=None)


@pytest.mark.slow
def test_a_learner_run_opens_whole_with_its_policy(tmp_path):
    run = load(folder := shutil.copytree(ROOT / "tests/stored_runs/v5_learner", tmp_path / "run"))
    assert {name: len(table) for name, table in run.tables.items()} == {"results": 1, "checkpoints": 6, "tuning": 0}
    (row,) = run.results.itertuples()
    kept = pmt_ray.measure(run.manifest["study"]["tasks"], row.policy, tau=10, observe_task=True, seeds=1, quiet=True)
    assert kept.results["reward_rate"].item() == row.reward_rate > 0
    write_report([run], report_folder([run], None))
    assert (folder / "figures/task_rates.png").exists()


@pytest.mark.slow
@without_figures()
def test_every_format_opens_with_todays_columns_and_compares_with_a_new_run(sweep_run, tmp_path):
    runs = [*(load(ROOT / f"tests/stored_runs/v{version}") for version in range(1, FORMAT_VERSION + 1)), sweep_run]
    for run in runs:
        assert (set(run.results), set(run.tasks)) == (set(sweep_run.results), set(sweep_run.tasks))
    stored = pd.read_parquet(ROOT / "tests/stored_runs/v1/results.parquet")
    pd.testing.assert_frame_equal(runs[0].results[stored.columns], stored)
    write_report(runs, report_folder(runs, str(tmp_path)))
    assert "Mixing times: v1, v2" in (tmp_path / "report.html").read_text()
