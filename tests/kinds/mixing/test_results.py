"""The numbers of whole runs, against closed forms and the literal estimator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis
from scipy.stats import t as student

from pmt_ray import InputError, load
from pmt_ray.api import write_report
from pmt_ray.report.page import report_folder
from tests.toy_envs import payout
from tests.twins import exact_return_times, scanned_return_time

TOY = {"policy": "random", "seeds": 1, "tau": 10, "horizon": 51}
RAMPS = {"tasks": [payout(mean=0, ramp=1), payout(mean=100, ramp=1)], "switching": "cycle", "tau": 2, "horizon": 4}
DRIFTS = {"env": "tests.toy_envs:Drifts-v0", "kwargs": {"mean": 5, "memory": 0.9}}
ONE_LONG_VISIT = {"on_return": "resume", "rate_from": "same"}
# The cells of one study, because a run takes seconds to start.
CASES = {
    "constant": {"tasks": [payout(mean=2)]},
    "unpaid": {"tasks": [payout(mean=0)]},
    "negative": {
        "tasks": [payout(mean=-1), payout(mean=-3)],
        "switching": "cycle",
        "tau": 5,
        "horizon": 20,
        "starts": "all",
    },
    "reset": RAMPS | {"rate_from": "same"},
    "resume": RAMPS | {"rate_from": "same", "on_return": "resume"},
    "noise": ONE_LONG_VISIT | {"tasks": [payout(mean=5, noise=1)], "tau": 1000, "horizon": 250, "epsilon": 0.1},
    "memory": ONE_LONG_VISIT | {"tasks": [DRIFTS], "tau": 4, "horizon": 15_000},
    "counting": {
        "tasks": [{"env": "tests.toy_envs:PaysItsAction-v0", "kwargs": {"max_episode_steps": 3}, "reward_scale": 10}],
        "policy": "python:tests.toy_policies:Counts",
        "tau": 5,
        "horizon": 2,
    },
    "matrix": {
        "tasks": [payout(mean=0), payout(mean=4, noise=0.01), payout(mean=4, noise=0.01)],
        "switching": {"matrix": [[0, 0.5, 0.5], [1, 0, 0], [1, 0, 0]]},
        "tau": 3,
        "horizon": 100,
    },
}


@pytest.fixture(scope="module")
def toy_run(measure, tmp_path_factory):
    first, *others = CASES.values()
    return measure(TOY | first | {"include": others}, tmp_path_factory.mktemp("runs") / "toys")


@pytest.fixture
def case(toy_run):
    """A case's row, whose name is its number."""
    return lambda name: toy_run.results.loc[list(CASES).index(name)]


def test_a_row_for_each_cell_and_seed_equals_algorithm_1_on_its_trace(sweep_run):
    results = sweep_run.results
    assert len(results) == len(results.drop_duplicates(["tau", "num_tasks", "rel_error", "repeat"])) == 16
    for row in results.itertuples():
        rewards, per_start = np.asarray(sweep_run.trace(row.Index)), sweep_run.per_start(row.Index)
        times = np.array([scanned_return_time(rewards, row.epsilon, row.reward_rate, s) for s in per_start["start"]])
        assert (len(rewards), row.env_steps, len(times)) == (150 * row.tau, 300 * row.tau, 200)
        assert per_start["t_ret"].tolist() == times.tolist()
        assert row.epsilon == pytest.approx(row.rel_error * row.reward_rate)
        assert (row.t_ret, row.t_ret_median, row.t_ret_p90, row.t_ret_max) == pytest.approx(
            (times.mean(), np.median(times), np.percentile(times, 90), times.max())
        )
        assert row.t_ret_normalized == pytest.approx(times.mean() / (row.tau * row.num_tasks))
        assert row.censored == np.mean(times == len(rewards) - per_start["start"] + 1) == per_start["censored"].mean()
        assert row.short_horizon == (len(rewards) < 50 * times.mean())


def test_the_rate_comes_from_a_second_rollout(sweep_run):
    row, trace = sweep_run.results.loc[0], sweep_run.trace(0)
    other = trace.store.read_trace(row["rate_trace"])
    assert row["reward_rate"] == pytest.approx(np.mean(other))
    assert not np.array_equal(trace.schedule, other.schedule)
    noisy = [rewards[rewards != 1] for rewards in (np.asarray(trace), np.asarray(other))]
    assert not np.intersect1d(*noisy).size


def test_the_interval_is_students_on_the_logarithms(sweep_run):
    rows = sweep_run.results.query("cell == 7")
    factor = np.exp(student.ppf(0.975, 1) * np.log(rows["t_ret"]).std())
    np.testing.assert_allclose(rows["t_ret_high"], rows["t_ret"] * factor)
    np.testing.assert_allclose(rows["t_ret_low"], np.maximum(1, rows["t_ret"] / factor))


def test_the_law_of_a_direct_row_comes_from_its_tasks(sweep_run):
    for row in sweep_run.results.query("cell == 7").itertuples():
        variances = (40 * np.var([1, 3, 1]), 2 / 3)
        assert (row.variance_between, row.variance_within) == pytest.approx(variances, rel=0.25)
        assert row.t_ret_law == pytest.approx(1.8319 * sum(variances) / row.epsilon**2, rel=0.07)


def test_tasks_table(sweep_run):
    tasks = sweep_run.tasks.query("cell == 7 and repeat == 0").set_index("task")
    assert tasks["reward_rate"].to_dict() == pytest.approx({"low": 1, "high": 3, "CartPole": 1}, abs=0.06)
    assert tasks["visits"].sum() == 300
    assert tasks["episodes"].astype(bool).tolist() == [False, False, True]
    assert 15 < tasks.at["CartPole", "mean_return"] < 25


def test_tune_opens_the_run(sweep_run, sweep_experiment):
    frame = ExperimentAnalysis(sweep_experiment).dataframe().set_index("config/cell").sort_index()
    by_cell = sweep_run.results.groupby("cell")
    for metric in ("t_ret", "t_ret_normalized", "reward_rate", "epsilon", "censored", "env_steps"):
        np.testing.assert_allclose(frame[metric], by_cell[metric].mean())
    np.testing.assert_allclose(frame["t_ret_std"], by_cell["t_ret"].std())
    for end in ("t_ret_low", "t_ret_high"):
        np.testing.assert_allclose(frame[end], by_cell[f"cell_{end}"].first())
    for key in ("tau", "rel_error", "num_tasks", "policy"):
        assert frame[f"config/{key}"].tolist() == by_cell[key].first().tolist()


def test_load_gives_what_run_gave(sweep_run):
    pd.testing.assert_frame_equal(load(f"file://{sweep_run.path}").results, sweep_run.results)


def test_a_cycle_of_negative_rates_with_all_starts(case):
    row = case("negative")
    assert (row["reward_rate"], row["epsilon"]) == (-2, 0.2)
    assert row["t_ret"] == pytest.approx(np.mean(exact_return_times(([-1] * 5 + [-3] * 5) * 10, "0.2")))
    assert np.isnan(row["t_ret_low"])


def test_reset_starts_a_task_again_and_resume_goes_on(toy_run, case):
    reset, resume = case("reset"), case("resume")
    assert toy_run.trace(reset.name)[:].tolist() == [0, 1, 100, 101, 0, 1, 100, 101]
    assert toy_run.trace(resume.name)[:].tolist() == [0, 1, 100, 101, 2, 3, 102, 103]
    assert [(row["reward_rate"], row["env_steps"]) for row in (reset, resume)] == [(50.5, 8), (51.5, 8)]


def test_one_resumed_task_follows_the_last_exit_law(case):
    row = case("noise")
    assert row["t_ret"] == pytest.approx(1.8319 / 0.1**2, rel=0.2)
    assert not row["short_horizon"]


def test_the_law_of_a_resumed_task_sees_memory_that_outlasts_a_visit(case):
    row = case("memory")
    assert (row["variance_between"], row["variance_within"]) == pytest.approx((0, 1 / (1 - 0.9) ** 2), rel=0.2)


def test_a_matrix_sets_the_rate_and_twin_tasks_are_independent(toy_run, case):
    row = case("matrix")
    rewards = toy_run.trace(row.name)[:]
    assert row["reward_rate"] == pytest.approx(2, abs=0.01)
    assert len(np.unique(rewards[rewards != 0])) == 150
    assert toy_run.tasks.query("cell == @row.cell")["task"].nunique() == 3


def test_a_policys_memory_lasts_for_one_episode_and_rewards_are_scaled_but_returns_are_not(toy_run, case):
    row = case("counting")
    assert toy_run.trace(row.name)[:].tolist() == [10, 20, 30, 10, 20] * 2
    assert toy_run.tasks.query("cell == @row.cell")[["mean_return", "reward_scale"]].values.tolist() == [[6, 10]]


def test_one_cell_near_zero_is_left_empty_and_the_others_stand(case):
    np.testing.assert_array_equal([case("constant")["t_ret"], case("unpaid")["t_ret"]], [1, np.nan])


@pytest.mark.slow
def test_the_report_says_which_cell_is_near_zero(toy_run):
    write_report([toy_run], report_folder([toy_run], None))
    page = Path(toy_run.path, "report.html").read_text()
    assert f"too near zero for a relative error in 1 of {len(CASES)} cells" in page


def test_rates_that_are_all_near_zero_point_to_epsilon_which_reuses_the_rollouts(measure, tmp_path):
    zero, noise, cancelling = [payout(mean=0)], [payout(mean=0, noise=1)], [payout(mean=1), payout(mean=-1)]
    study = TOY | {"tasks": zero, "include": [{"tasks": noise}, {"tasks": cancelling}]}
    with pytest.raises(InputError, match=r"rel_error: .*too near zero.*absolute epsilon"):
        measure(study, tmp_path)
    run = measure(study | {"epsilon": 0.5}, tmp_path)
    assert run.manifest["steps_rolled_out"] == 0
    assert (run.results["t_ret"] >= 1).tolist() == [True] * 3
