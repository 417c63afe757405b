import math

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from pmt_ray import estimate
from pmt_ray.mixing.episodes import Episodes
from pmt_ray.mixing.mean_interval import MeanError
from pmt_ray.mixing.trace_rate import rate_of
from tests.conftest import first_is_quick
from tests.mixing.test_batch_means import RATES
from tests.synthetic_traces import Visits

LEAST_T = stats.t.ppf(0.975, 40)


def intervals(draw, repeats=500):
    rng = np.random.default_rng(0)
    return np.array([rate_of(draw(rng), None).interval() for _ in range(repeats)]).T


def half_width(found):
    return (found.reward_rate_high - found.reward_rate_low) / 2


def test_without_skew_the_interval_is_students():
    assert MeanError(2, 7.5, 0).margins() == pytest.approx([2 * stats.t.ppf(0.975, 7.5)] * 2)


def test_skew_stretches_its_own_side_and_then_opens_it():
    (below, above), mirrored = MeanError(1, 100, 0.25).margins(), MeanError(1, 100, -0.25).margins()
    assert above == pytest.approx(2 * below)
    assert mirrored == (above, below)
    assert MeanError(1, 100, 0.9).margins() == (below, math.inf)


@pytest.mark.parametrize("phi", [0, 0.9])
def test_the_interval_and_the_steps_needed_are_the_closed_forms(phi):
    found = estimate(5 + lfilter([1], [1, -phi], np.random.default_rng(0).normal(size=400_000)), epsilon=0.1)
    deviation = 1 / (1 - phi)
    assert 0.96 < half_width(found) / (LEAST_T * deviation / math.sqrt(400_000)) < 1.2
    assert found.steps_needed == pytest.approx(3.84 * deviation**2 / 0.1**2, rel=0.08)
    assert found.steps_needed / found.t_ret_law == pytest.approx(2.097, rel=1e-3)


@pytest.mark.parametrize("kind", first_is_quick(["normal", "lognormal", "rare"]))
@pytest.mark.parametrize(("visits", "tau"), first_is_quick([(200, 1), (50, 20)]))
def test_the_interval_covers(kind, visits, tau):
    process = Visits(kind, visits, tau)
    low, high = intervals(lambda rng: [process(rng)])
    assert np.mean((low <= process.rate) & (process.rate <= high)) >= 0.93
    if kind == "normal":
        assert np.mean(np.isinf(high - low)) < 0.03
        assert np.median(high - low) < 1.25 * 2 * 1.96 / math.sqrt(visits)


@pytest.mark.slow
def test_a_faint_slow_change_widens_the_interval():
    low, high = intervals(lambda rng: [rng.normal(size=10_000) + 0.08 * rng.normal(size=40).repeat(250)])
    assert np.mean((low <= 0) & (high >= 0)) >= 0.88, "batch means alone cover 84%"


@pytest.mark.parametrize("sign", [1, -1])
def test_one_jackpot_leaves_its_end_open_and_the_advice_closes_it(sign):
    rng = np.random.default_rng(0)
    rewards = rng.normal(1, 0.01, 1000)
    rewards[600] = 100
    found = estimate(sign * rewards)
    assert [math.isinf(found.reward_rate_low), math.isinf(found.reward_rate_high)] == [sign < 0, sign > 0]
    note = next(note for note in found.notes if f"no {'upper' if sign > 0 else 'lower'} end: one or two" in note)
    wanted = int(note.split("About ")[1].split()[0].replace(",", ""))
    low, high = intervals(lambda rng: [sign * (1 + 99.0 * (rng.random(wanted) < 1 / 1000))], repeats=20)
    assert np.mean(np.isfinite(high - low)) >= 0.9


def test_rewards_of_one_sign_keep_their_sign():
    rewards = np.zeros(1000)
    rewards[[300, 500, 800]] = 1
    assert estimate(rewards).reward_rate_low == estimate(-rewards).reward_rate_high == 0


def test_one_value_bounds_nothing():
    for found in (estimate([3.0]), estimate([30.0], episode_lengths=[10])):
        assert (found.reward_rate_low, found.reward_rate, found.reward_rate_high) == (-math.inf, 3, math.inf)
        assert found.steps_needed == math.inf


def test_independent_traces_are_as_good_as_one_long_one():
    low, high = intervals(lambda rng: list(rng.normal(1, 1, (16, 500))), repeats=100)
    assert np.median(high - low) / 2 == pytest.approx(LEAST_T / math.sqrt(16 * 500), rel=0.05)


def test_eight_traces_that_each_stay_in_one_task_are_eight_samples():
    rates = np.array([1, 2, 3, 4, 5, 6, 7, 8])
    found = estimate(rates + np.random.default_rng(0).normal(size=(20_000, 8)))
    expected = stats.ttest_1samp(rates, 0).confidence_interval()
    assert (found.reward_rate_low, found.reward_rate_high) == pytest.approx(expected, abs=0.02)
    assert found.steady
    assert any("one sample each" in note for note in found.notes)


def test_columns_on_one_schedule_are_little_more_than_one_trace():
    rng = np.random.default_rng(0)
    rewards = rng.choice(RATES, 400).repeat(50)[:, None] + rng.normal(size=(20_000, 8))
    found, one = estimate(rewards), estimate(rewards[:, 0])
    assert half_width(found) == pytest.approx(half_width(one), rel=0.1)
    assert found.steps_needed == pytest.approx(8 * one.steps_needed, rel=0.15)
    assert found.t_ret_law == pytest.approx(one.t_ret_law, rel=0.2)
    assert any("rise and fall together" in note for note in found.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: [rng.normal() + rng.normal(size=steps) for steps in rng.integers(20, 400, 6)],
        lambda rng: list(rng.normal(size=30).repeat(10) + rng.normal(size=(2, 300))),
        lambda rng: list(rng.normal(size=30).repeat(10) + rng.normal(size=(4, 30)).repeat(10, axis=1)),
        lambda rng: [Episodes(rng.normal(size=3) * 50, np.full(3, 50))],
        lambda rng: [Episodes((lengths := rng.integers(5, 200, 40)) * rng.normal(size=40), lengths)],
    ],
    ids=["ragged and apart", "two on a schedule", "half shared", "three episodes", "uneven episodes"],
)
def test_the_interval_of_traces_and_episodes_covers(draw):
    low, high = intervals(draw)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.92


def test_long_traces_are_binned_without_changing_the_answer(monkeypatch):
    rng = np.random.default_rng(0)
    traces = [(3 + rng.normal(size=visits).repeat(100))[:-7] for visits in (300, 451)]
    exact = estimate(traces)
    monkeypatch.setattr("pmt_ray.mixing.binned.MOST_SUMS", 5000)
    binned = estimate(traces)
    assert binned.reward_rate == pytest.approx(np.concatenate(traces).mean(), rel=1e-14)
    assert half_width(binned) == pytest.approx(half_width(exact), rel=0.05)


@pytest.mark.parametrize("scale", [1e-100, 1e90])
def test_the_answer_scales_with_the_rewards(scale):
    rewards = np.random.default_rng(0).lognormal(size=(500, 3))
    found, scaled = estimate(rewards), estimate(rewards * scale)
    assert scaled.reward_rate_high / scale == pytest.approx(found.reward_rate_high)
    assert scaled.steps_needed == pytest.approx(found.steps_needed)


def test_episodes_that_all_succeed_bound_nothing_but_cartpoles_do():
    found = estimate(np.ones(10), episode_lengths=50)
    assert (found.reward_rate_low, found.reward_rate_high, found.steps_needed) == (-math.inf, math.inf, math.inf)
    assert f"Up to {stats.beta.ppf(0.95, 1, 10):.2%} of episodes may differ" in str(found)
    learned = estimate(np.repeat([0, 1], [4, 200]), episode_lengths=np.repeat([100, 20], [4, 200]))
    assert (learned.warm_up >= 400, learned.reward_rate_low) == (True, -math.inf)
    found = estimate([10, 25, 17], episode_lengths=[10, 25, 17])
    assert found.reward_rate_low == found.reward_rate_high == 1


@pytest.mark.parametrize(("success", "episodes"), [(0.9, 10), (0.95, 20), (0.97, 50)])
def test_the_interval_of_a_success_log_covers(success, episodes):
    low, high = intervals(lambda rng: [Episodes(20.0 * (rng.random(episodes) < success), np.full(episodes, 20))], 200)
    assert np.mean((low <= success) & (success <= high)) >= 0.93
