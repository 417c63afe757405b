"""Whole runs by the resampled method: their numbers, their pools, their reports, and predictions from them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis

from pmt_ray import InputError
from pmt_ray.api import write_report
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.predictions import predict
from pmt_ray.kinds.mixing.report.causes import causes
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.scaling import scaling_pictures
from pmt_ray.report.page import report_folder
from tests.conftest import pmt_here
from tests.drawn import legend_of
from tests.synthetic import Tasks
from tests.toy_envs import payout

TASKS = [payout("low", mean=1, noise=1), payout("high", mean=3, noise=1)]
RESAMPLED = {"tasks": TASKS, "policy": "random", "method": "resampled", "seeds": 1}
NOISY = RESAMPLED | {"tasks": [payout(mean=2, noise=0.1), payout(mean=2, noise=3)], "tau": 20, "rel_error": 0.3}


@pytest.fixture(scope="module")
def mixed_run(run_undrawn, tmp_path_factory):
    extras = [
        {"method": "direct", "tau": 50, "horizon": 100, "seeds": 2},
        {"tau": 50, "switching": "cycle"},
        {"tau": 50, "switching": {"matrix": [[0.9, 0.1], [0.3, 0.7]]}},
        {"tau": 60, "rel_error": 1e-4, "pool": 4},
    ]
    study = RESAMPLED | {"tau": [50, 200, 800], "rel_error": 0.2, "include": extras}
    return run_undrawn(study, tmp_path_factory.mktemp("runs") / "mixed")


@pytest.fixture(scope="module")
def grown_run(run_undrawn, tmp_path_factory):
    # Four pools, so that Ray tasks measure them. The driver measures a single one itself.
    study = NOISY | {"precision": 0.15, "include": [{"precision": 0.03, "budget": 2000, "seeds": 3}]}
    return run_undrawn(study, tmp_path_factory.mktemp("runs") / "grown")


@pytest.mark.slow
def test_rows_cover_the_truth_and_give_the_law(mixed_run):
    for row in mixed_run.results.loc[:2].itertuples():
        tasks = Tasks((1, 3), noise=1, tau=row.tau, rel_error=0.2)
        truth, error = tasks.truth(traces=4, horizon=4 * 10**6 // row.tau, rng=np.random.default_rng(0))
        assert row.t_ret_low - 2 * error < truth < row.t_ret_high + 2 * error
        assert (row.env_steps, row.short_horizon, row.censored) == (32 * row.tau, False, 0)

        visits = np.asarray(mixed_run.trace(row.Index)).reshape(2, 16, row.tau).sum(axis=2)
        within = visits.var(axis=1, ddof=1).mean() / row.tau
        assert row.reward_rate == pytest.approx(visits.mean() / row.tau)
        assert row.variance_within == pytest.approx(within)
        assert row.variance_between == pytest.approx(visits.mean(axis=1).var() / row.tau - within / 32)
        assert row.t_ret_law == pytest.approx(1.83193 * (row.variance_between + within) / row.epsilon**2, rel=1e-5)


def test_the_rate_weighs_tasks_by_their_shares_and_per_start_gives_the_rows_own_values(mixed_run):
    (row,) = mixed_run.results[mixed_run.results["switching"].str.contains("matrix")].itertuples()
    assert row.reward_rate == pytest.approx(0.75 * 1 + 0.25 * 3, abs=0.1)
    per_start = mixed_run.per_start(row.Index)
    assert (per_start["t_ret"].mean(), per_start["t_ret"].median()) == pytest.approx((row.t_ret, row.t_ret_median))
    assert np.mean(per_start["start"] < 16 * 50) == pytest.approx(0.75, abs=0.01)


def test_a_sweep_cuts_its_shorter_visits_from_the_longest(mixed_run):
    assert mixed_run.manifest["steps_rolled_out"] == 32 * 800 + 2 * 2 * 100 * 50
    assert mixed_run.trace(0)[50:100].tolist() == mixed_run.trace(2)[800:850].tolist()


def test_each_method_leaves_the_others_keys_empty(mixed_run):
    filled = mixed_run.results.groupby("method")[["horizon", "rate_from", "pool", "budget", "t_ret_law"]].count() > 0
    assert filled.loc["direct"].tolist() == [True, True, False, False, True]
    assert filled.loc["resampled"].tolist() == [False, False, True, False, True]


def test_tune_has_the_cells_of_both_methods(mixed_run, experiment_of):
    trials = ExperimentAnalysis(experiment_of(mixed_run)).dataframe().sort_values("config/cell")
    np.testing.assert_allclose(trials["t_ret_law"], mixed_run.results.groupby("cell")["t_ret_law"].mean())


def test_the_figure_names_methods_and_draws_the_fit_with_its_interval(mixed_run):
    (fit,) = pd.read_csv(f"{mixed_run.path}/fits.csv").itertuples()
    rows = mixed_run.results.loc[:2]
    assert (fit.against, fit.method) == ("tau", "resampled")
    assert fit.k == pytest.approx(np.polyfit(np.log(rows["tau"]), np.log(rows["t_ret"]), 1)[0])
    assert fit.k_low < 1 < fit.k_high < fit.k_low + 0.2

    (picture,) = (picture for picture in scaling_pictures(Overview([mixed_run])) if picture.name == "tau")
    raw, _ = picture.figure.axes
    labels = legend_of(picture.figure)
    assert labels[0].endswith(f"\nk = {fit.k:.2f} ({fit.k_low:.2f} to {fit.k_high:.2f})")
    assert all("method = " in label for label in labels)
    np.testing.assert_allclose(np.array(raw.collections[0].get_segments())[:, :, 1], rows[["t_ret_low", "t_ret_high"]])


@pytest.mark.slow
def test_the_report_says_why_it_is_slow(mixed_run, grown_run):
    between, sticky, in_rounds = causes(Overview([mixed_run]))
    assert between.startswith("The tasks' rates differ, and that makes 9")
    assert 'in 1 of 7 cells ({"matrix' in sticky
    assert "The schedule lingers" in sticky
    assert "in 1 of 7 cells (cycle" in in_rounds
    assert "Noise within the tasks makes" in Path(grown_run.path, "report.html").read_text()


def test_rates_that_are_all_within_the_error_are_not_blamed(mixed_run):
    # The rates are 1 and 3, about a mean of 2.
    random = mixed_run.results.query("switching == 'random' and method == 'resampled'")
    for epsilon, words in ((0.9, "The tasks' rates differ"), (1.1, "Every task's own rate is within the error")):
        (cause,) = causes(Overview([replace(mixed_run, results=random.assign(epsilon=epsilon))]))
        assert cause.startswith(words)


@pytest.mark.parametrize("words", ["Use method: resampled", "too long to stitch", "The pool starts under 16"])
def test_warnings(mixed_run, words):
    assert any(words in caution for caution in cautions(Overview([mixed_run])))


def test_a_run_in_which_nothing_could_be_stitched_still_reports_its_law(mixed_run, tmp_path):
    run = replace(mixed_run, results=mixed_run.results[mixed_run.results["t_ret"].isna()])
    write_report([run], report_folder([run], str(tmp_path)))
    assert f"{run.results['t_ret_law'].item():,.0f}" in (tmp_path / "report.html").read_text()


def test_seeds_that_happen_to_draw_one_subset_get_a_warning(sweep_run):
    alike = replace(sweep_run, results=sweep_run.results.query("num_tasks == 2").assign(task_subset="low, high"))
    assert any("for that one subset" in caution for caution in cautions(Overview([alike])))


@pytest.mark.slow
def test_precision_grows_the_noisy_task_and_says_why_it_stopped(grown_run):
    met, spent, *_ = grown_run.results.itertuples()
    assert (met.stopped_by, spent.stopped_by, spent.env_steps) == ("precision", "budget", 2000)
    assert met.t_ret_high <= 1.15 * met.t_ret
    assert spent.t_ret_high > 1.15 * spent.t_ret
    calm, noisy = grown_run.tasks.query("cell == 1 and repeat == 0")["visits"]
    assert noisy > 3 * calm
    assert any("budget was spent" in caution for caution in cautions(Overview([grown_run])))


def test_pools_grow_alike_on_two_workers(measure_on_ray, grown_run, tmp_path):
    there = measure_on_ray(grown_run.manifest["study"], tmp_path, workers=2)
    pd.testing.assert_frame_equal(there.results, grown_run.results, check_exact=True)


@pytest.mark.slow
def test_a_grown_pool_is_the_same_alone_and_is_reused(measure, grown_run, tmp_path):
    alone = measure(NOISY | {"precision": 0.15}, tmp_path)
    pd.testing.assert_frame_equal(alone.results, grown_run.results.loc[:0], check_exact=True)
    assert measure(NOISY | {"precision": 0.15}, tmp_path).manifest["steps_rolled_out"] == 0


def test_a_pool_with_a_rate_near_zero_points_to_epsilon(measure, tmp_path):
    with pytest.raises(InputError, match="too near zero"):
        measure(RESAMPLED | {"tasks": [payout(mean=1), payout(mean=-1)], "tau": 5, "precision": 0.1}, tmp_path)


@pytest.mark.slow
def test_predict_carries_each_line_on_and_says_that_it_extrapolates(mixed_run):
    printed = json.loads(pmt_here("predict", mixed_run.path, "--tau", "5e7", "--json").stdout)
    assert (printed["tau"], printed["extrapolation"]) == (50_000_000, True)
    swept, direct, cycle, _ = printed["predictions"]
    # In the limit the noise is gone, and only the length of a visit differs from these.
    for line, switching in ((swept, "random"), (direct, "random"), (cycle, "cycle")):
        truth, _ = Tasks((1, 3), 0, switching, tau=100, rel_error=0.2).truth(4, 40_000, np.random.default_rng(0))
        assert line["t_ret_low"] < 1.01 * truth * 500_000
        assert line["t_ret_high"] > 0.99 * truth * 500_000
    assert (swept["from_tau"], direct["method"], cycle["check"]) == (800, "direct", None)
    assert abs(swept["check"]) < 0.15
    assert any(note.startswith("The horizon of") and "direct" in note for note in printed["notes"])


def test_predict_refuses_a_tau_below_the_run(mixed_run):
    with pytest.raises(InputError, match="no t_ret at τ = 10 or below"):
        predict(mixed_run, 10)


@pytest.mark.slow
def test_predict_warns_when_rates_change_with_tau(measure, tmp_path):
    tasks = [payout(mean=1), payout(mean=2, ramp=0.05)]
    run = measure(RESAMPLED | {"tasks": tasks, "tau": [10, 100], "rel_error": 0.2}, tmp_path)
    printed = pmt_here("predict", run.path, "--tau", "1_000_000").stdout
    assert printed.startswith("Extrapolation to τ = 1,000,000.")
    assert "Warning: The check fails" in printed
