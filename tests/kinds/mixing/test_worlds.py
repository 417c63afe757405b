"""Whole runs of walks, of geometric visits and of worlds without resets, on real environments."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import kstest

import pmt_ray
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.predictions import predict
from pmt_ray.kinds.mixing.report.causes import causes
from pmt_ray.kinds.mixing.report.cautions import cautions
from tests.cluster.rig import assert_same_results
from tests.conftest import first_is_quick
from tests.toy_envs import payout
from tests.twins import scanned_return_time

LAW = 1.8319
STEPS = [payout(f"pays {rate}", mean=rate) for rate in (2, 3, 4, 5)]
RAMPS = {"tasks": [payout("low", mean=0, ramp=1), payout("high", mean=1000, ramp=1)], "policy": "random", "seeds": 1}
UNEVEN = RAMPS | {"tau": 7, "visit_length": "geometric", "horizon": 5000, "rate_from": "same", "starts": 300}


def measured(tasks, **keys):
    return pmt_ray.measure(tasks, "random", **{"seeds": 1, "quiet": True} | keys)


def drifts(memory, **kwargs):
    return {"env": "tests.toy_envs:Drifts-v0", "kwargs": {"memory": memory, **kwargs}}


def walk_variance(size):
    """Of a walk's sum over rates that rise by 1 from each task to the next, for each visit."""
    return (size**2 - 1) * (2 * size**2 - 3) / 60


@pytest.fixture(scope="module")
def steps_run():
    keys = {"switching": ["random", "cycle", "walk"], "visit_length": ["fixed", "geometric"]}
    return measured(STEPS, tau=10, method=["direct", "resampled"], horizon=200, epsilon=0.2, **keys)


@pytest.mark.slow
def test_the_law_of_constant_rates_has_its_closed_form_by_both_methods(steps_run):
    for row in steps_run.results.itertuples():
        of_counts = {"random": 1.25, "cycle": 0, "walk": walk_variance(4)}[row.switching]
        variance = 10 * of_counts + 9 * 1.25 * (row.visit_length == "geometric")
        assert (row.variance_between, row.variance_within) == pytest.approx((variance, 0), abs=1e-6)
        if row.method == "resampled" and variance:
            assert row.t_ret == pytest.approx(LAW * variance / 0.2**2, rel=0.12)


@pytest.mark.slow
def test_the_diagnosis_names_a_lingering_schedule_and_random_lengths(steps_run):
    said = " ".join(causes(Overview([steps_run])))
    assert "with the turns drawn at random, σ² would be 12.5 to 23.8, and it is 72.5 to 83.8" in said
    assert "The random lengths of visits make 13.4% to 100.0% of σ² in 6 of 12 cells" in said
    assert "stands for different tasks" not in " ".join(cautions(Overview([steps_run])))


@pytest.mark.slow
def test_a_prediction_keeps_the_lengths_geometric():
    lines = measured(STEPS, tau=10, visit_length=["fixed", "geometric"], epsilon=0.2).predict(10**6)
    assert lines["t_ret"].tolist() == pytest.approx([LAW * 1.25e6 / 0.04 * times for times in (1, 2)], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"switching": "walk"}, {"visit_length": "geometric"}], ids=str)
def test_a_long_direct_run_agrees_with_the_resampled_one(keys):
    keys |= {"tau": 3, "epsilon": 0.6, "horizon": 30_000, "starts": "all", "rate_from": "same"}
    direct, resampled = measured(STEPS, method=["direct", "resampled"], **keys).results["t_ret"]
    assert direct == pytest.approx(resampled, rel=0.1)


@pytest.mark.slow
def test_a_walk_along_evenly_rising_rates_grows_like_the_square_of_their_number():
    families = [[payout(mean=rate) for rate in np.linspace(1, 2, size).tolist()] for size in (8, 16)]
    few, many = (measured(tasks, tau=1, switching="walk", epsilon=0.1).results.iloc[0] for tasks in families)
    variances = [walk_variance(8) / 7**2, walk_variance(16) / 15**2]
    assert [few["variance_between"], many["variance_between"]] == pytest.approx(variances)
    assert many["t_ret"] / few["t_ret"] == pytest.approx(variances[1] / variances[0], rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("on_return", ["reset", "resume"])
def test_a_direct_trace_is_its_geometric_visits_in_order(on_return, measure, tmp_path):
    run = measure(UNEVEN | {"on_return": on_return}, tmp_path)
    (row,), trace = run.results.itertuples(), run.trace(0)
    assert [len(blocks) for blocks in trace.blocks] == [2, 2]
    assert (trace.lengths.mean(), trace.lengths.var()) == pytest.approx((7, 42), rel=0.1)
    clocks, expected = [0, 0], []
    for task, length in zip(trace.schedule, trace.lengths, strict=True):
        begin = clocks[task] if on_return == "resume" else 0
        expected += [1000 * task + step for step in range(begin, begin + length)]
        clocks[task] += length
    assert np.asarray(trace).tolist() == expected
    for start, stop in np.sort(np.random.default_rng(0).integers(len(trace), size=(10, 2))):
        assert trace[start:stop].tolist() == expected[start:stop]

    assert (row.reward_rate, row.env_steps) == (pytest.approx(np.mean(expected)), len(expected))
    assert run.tasks["steps"].tolist() == clocks
    assert np.average(run.tasks["reward_rate"], weights=clocks) == pytest.approx(row.reward_rate)
    starts = run.per_start(0)
    assert kstest(starts["start"] / len(trace), "uniform").pvalue > 0.01
    first = starts.iloc[0]
    assert first["t_ret"] == scanned_return_time(np.array(expected), row.epsilon, row.reward_rate, first["start"])
    assert measure(UNEVEN | {"on_return": on_return}, tmp_path).manifest["steps_rolled_out"] == 0


@pytest.mark.slow
def test_both_methods_know_that_long_visits_pay_another_rate():
    """A ramp pays L(L − 1)/2 in a visit of L steps, so its rate is τ − 1."""
    tasks, lengths = [payout(mean=0, ramp=1), payout(mean=12)], np.arange(1, 1000)
    run = measured(
        tasks, tau=5, visit_length="geometric", method=["direct", "resampled"], horizon=10_000, rel_error=0.3
    )
    chances = 0.8 ** (lengths - 1) / 5
    variance = chances @ ((lengths * (lengths - 1) / 2 - 8 * lengths) ** 2 + (4 * lengths) ** 2) / 2 / 5
    for row in run.results.itertuples():
        assert row.reward_rate == pytest.approx(8, rel=0.02)
        assert row.variance_between + row.variance_within == pytest.approx(variance, rel=0.1)
    assert run.tasks["reward_rate"].tolist() == pytest.approx([4, 12, 4, 12], rel=0.05)
    assert run.results["reward_rate_low"][0] < 8 < run.results["reward_rate_high"][0]


@pytest.mark.slow
def test_resampling_a_world_without_resets_agrees_with_a_direct_run_of_ten_times_the_steps(run_here, tmp_path):
    """A task forgets in 10 steps, and a visit has 5. Visits that were shuffled would lose most of σ²."""
    study = {"tasks": [drifts(0.9, mean=5), drifts(0.9, mean=6)], "policy": "random", "tau": 5, "on_return": "resume"}
    study |= {"epsilon": 1, "method": ["direct", "resampled"], "horizon": 64_000, "rate_from": "same", "seeds": 1}
    run = run_here(study | {"starts": "all"}, tmp_path)
    direct, resampled = run.results.itertuples()
    assert direct.env_steps >= 10 * resampled.env_steps
    assert resampled.t_ret_low < direct.t_ret < resampled.t_ret_high < 3 * resampled.t_ret_low
    assert resampled.variance_within == pytest.approx(100, rel=0.4)
    assert resampled.reward_rate_low < 5.5 < resampled.reward_rate_high
    assert run.tasks["stream"].dropna().tolist() == ["steady"] * 2
    starts = run.per_start(1)
    assert starts["t_ret"].mean() == pytest.approx(resampled.t_ret)
    assert starts["start"].between(0, resampled.env_steps - 1).all()
    assert (tmp_path / "figures/running_averages.png").exists()


@pytest.mark.slow
def test_a_stream_grows_until_it_outlasts_its_memory():
    """It starts with eight times its memory. One seed's interval may miss, so the mean of three is checked."""
    rows = measured([drifts(0.9995)], tau=100, on_return="resume", epsilon=15, seeds=3).results
    rewards = lfilter([1], [1, -0.9995], np.random.default_rng(0).normal(size=2 * 10**7))
    literal = pmt_ray.return_mixing_times(rewards, 15, np.arange(10**5, 19 * 10**6, 500), rate=0).mean()
    assert rows["env_steps"].between(50_000, 10**6).all()
    assert rows["cell_t_ret_low"][0] < literal < rows["cell_t_ret_high"][0] < np.inf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "state", "warning"),
    [
        (payout("it", noise=1, ramp=3e-5), "unsteady", "The rewards of it never settled in every cell"),
        (payout("it", noise=1, max_episode_steps=9000), "short", "before the rewards of it had run for long enough"),
    ],
)
def test_a_stream_that_the_budget_cannot_mend_has_open_intervals_and_a_warning(task, state, warning):
    keys = {"tau": 1000, "on_return": "resume", "budget": 70_000, "seeds": 1, "quiet": True}
    run = pmt_ray.measure([task], ["random", lambda observation: 0], **keys)
    row, (pair,) = run.results.iloc[0], run.tables["comparisons"].itertuples()
    assert (row["stopped_by"], row["env_steps"], set(run.tasks["stream"])) == (state, 70_000, {state})
    assert (row["t_ret_low"], row["t_ret_high"], np.isnan(row["steps_needed"])) == (1, np.inf, True)
    assert (row["reward_rate_low"], row["cell_reward_rate_high"], pair.difference_high) == (-np.inf, np.inf, np.inf)
    (said,) = [text for text in cautions(Overview([run])) if "budget" in text or "open" in text]
    assert warning in said


def test_a_period_longer_than_a_visit_is_kept_whole():
    task = {"env": "tests.toy_envs:Echoes-v0", "kwargs": {"period": 73}}
    rewards = 1 + np.sin(2 * np.pi * np.arange(73 * 20) / 73)
    exact = np.mean([scanned_return_time(rewards, 0.2, 1, start) for start in range(73)])
    assert measured([task], tau=10, on_return="resume", epsilon=0.2).results["t_ret"].item() == pytest.approx(
        exact, 0.1
    )


@pytest.mark.parametrize("switching", first_is_quick(["cycle", "random"]))
def test_tasks_that_share_a_period_stay_in_step_only_if_they_take_turns(switching):
    task, rng = {"env": "tests.toy_envs:Echoes-v0", "kwargs": {"period": 130}}, np.random.default_rng(0)
    visits = np.arange(40_000) % 3 if switching == "cycle" else rng.integers(3, size=40_000)
    rewards = np.empty((len(visits), 10))
    for own in range(3):
        rewards[visits == own] = np.sin(np.arange(1, 10 * sum(visits == own) + 1) * 2 * np.pi / 130).reshape(-1, 10)
    literal = pmt_ray.return_mixing_times(rewards.ravel(), 0.1, rate=0)[:390_000].mean()
    run = measured([task] * 3, tau=10, switching=switching, on_return="resume", epsilon=0.1)
    assert run.results["t_ret"].item() == pytest.approx(literal, rel=0.01 if switching == "cycle" else 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["resampled", "direct"])
def test_streams_that_each_look_steady_at_another_rate_give_no_interval(method):
    keys = {"tau": 100, "on_return": "resume", "method": method, "horizon": 20, "rate_from": "same", "seeds": 4}
    run = measured([{"env": "tests.toy_envs:Settles-v0", "kwargs": {"noise": 1}}], rel_error=0.3, **keys)
    rows = run.results
    assert set(rows["reward_rate"].round()) == {1, 2}
    assert rows["seeds_disagree"].all()
    assert set(rows[["t_ret_high", "reward_rate_high", "cell_t_ret_high", "cell_reward_rate_high"]].stack()) == {np.inf}
    (said,) = [text for text in cautions(Overview([run])) if "open" in text]
    assert said.startswith("Seeds disagree on a task's reward rate in this study")
    assert predict(run, 1000).notes[0].startswith("Do not trust the prediction")
    assert not measured([drifts(0.9)], epsilon=1, **keys).results["seeds_disagree"].any()


@pytest.mark.slow
def test_pooled_visits_grow_longer_while_rewards_still_change_at_their_end():
    """A ramp's σ² is the fourth moment of the lengths, and much of that lies past 6τ."""
    lengths, keys = np.arange(1, 2000), {"tau": 10, "visit_length": "geometric", "rel_error": 0.5}
    variance = 0.9 ** (lengths - 1) / 10 @ (lengths * (lengths - 1) / 2 - 9 * lengths) ** 2 / 10
    (row,) = measured([payout(mean=0, ramp=1)], **keys).results.itertuples()
    assert (row.reward_rate, row.variance_within) == pytest.approx((9, variance), rel=0.01)
    assert row.env_steps == 16 * 120
    spent = measured([payout(mean=0, ramp=1)], budget=1000, **keys)
    assert spent.results[["stopped_by", "t_ret_high"]].to_numpy().tolist() == [["cut short", np.inf]]
    assert any(text.startswith("Rewards still change at the end") for text in cautions(Overview([spent])))


def test_a_sweep_of_the_signal_keeps_each_task_its_name():
    run = measured("HalfCheetah", tau=5, signal=["reward", "info:x_velocity"], observe_task=[False, True], epsilon=1)
    assert set(Overview([run]).tasks["task"]) == {"HalfCheetah"}


def test_ray_gives_the_same_geometric_run(measure, measure_on_ray, tmp_path):
    study = UNEVEN | {"tasks": [drifts(0.5), drifts(0.5, mean=3)], "horizon": 300, "on_return": ["reset", "resume"]}
    study |= {"method": ["direct", "resampled"], "rel_error": 0.5}
    assert_same_results(measure(study, tmp_path / "here").path, measure_on_ray(study, tmp_path / "ray").path)
