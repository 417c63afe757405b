import math

import numpy as np
import pytest

from pmt_ray import InputError, estimate, return_mixing_times
from pmt_ray.mixing import trace_times
from tests.conftest import first_is_quick
from tests.mixing.test_batch_means import RATES, autoregressive, switching
from tests.twins import literal_return_time


def estimate_trace(rewards, error, relative):
    return estimate(rewards, **{"rel_error" if relative else "epsilon": error}, warm_up=0)


@pytest.mark.parametrize("rate", [2, -2])
def test_t_ret_is_algorithm_1_over_every_start(rate):
    rewards = np.random.default_rng(0).normal(rate, 1, 300)
    found = estimate_trace(rewards, 0.1, relative=True)
    literal = np.array([literal_return_time(rewards, found.epsilon, rewards.mean(), start) for start in range(300)])
    assert (found.reward_rate, found.epsilon) == pytest.approx((rewards.mean(), 0.1 * abs(rewards.mean())))
    assert found.t_ret == literal.mean()
    assert found.censored == np.mean(literal > 300 - np.arange(300))
    assert found.short_horizon


def test_spread_starts_do_not_lock_on_to_a_period(monkeypatch):
    monkeypatch.setattr(trace_times, "_EVERY_START_UP_TO", 1000)
    monkeypatch.setattr(trace_times, "_SPREAD_STARTS", 2000)
    rewards = np.tile(np.repeat(RATES, 10), 2000)
    found = estimate_trace(rewards, 0.3, relative=False)
    assert "the mean over 2,000 starts" in found.notes[0]
    assert found.t_ret == pytest.approx(return_mixing_times(rewards, 0.3).mean(), rel=0.03)
    assert found == estimate_trace(rewards, 0.3, relative=False)


def test_the_law_of_task_switching():
    found = estimate_trace(switching(np.random.default_rng(0), 4000, 50, 1), 0.3, relative=False)
    assert found.t_ret_law == pytest.approx(1.8319 * (50 * RATES.var() + 1) / 0.3**2, rel=0.15)


@pytest.mark.parametrize("length", first_is_quick([10, 100]))
@pytest.mark.parametrize(
    ("draw", "rate", "epsilon"),
    first_is_quick(
        [
            (lambda rng, steps: rng.normal(size=steps), 0, 0.2),
            (lambda rng, steps: autoregressive(rng, steps, 0.8), 0, 0.8),
            (lambda rng, steps: switching(rng, steps // 10, 10, 1), RATES.mean(), 0.8),
        ]
    ),
    ids=["independent", "autoregressive", "switching"],
)
def test_the_interval_holds_the_long_run_value_and_is_not_vast(draw, rate, epsilon, length):
    rng = np.random.default_rng(0)
    truth = return_mixing_times(draw(rng, 10**6), epsilon, np.arange(0, 900_000, 10), rate).mean()
    found = [estimate_trace(draw(rng, round(length * truth)), epsilon, relative=False) for _ in range(60)]
    assert all(one.t_ret_low <= one.t_ret <= one.t_ret_high for one in found)
    assert np.mean([one.t_ret_low <= truth <= one.t_ret_high for one in found]) >= 0.9
    assert np.median([one.t_ret_high / one.t_ret_low for one in found]) < {10: 15, 100: 3}[length]


@pytest.mark.parametrize("steps", [1, 7, 1001])
@pytest.mark.parametrize("reward", [0, 0.1, -3])
@pytest.mark.parametrize(("error", "relative"), [(0.1, True), (1e-300, False)])
def test_constant_rewards_mix_at_once(reward, steps, error, relative):
    found = estimate_trace(np.full(steps, reward), error, relative)
    assert (found.reward_rate, found.t_ret_law) == (reward, 0)
    assert found.t_ret_low == found.t_ret == found.t_ret_high == 1


def test_a_trace_within_its_own_memory_has_no_upper_end():
    assert estimate_trace(np.repeat(RATES, 1000), 0.1, relative=True).t_ret_high == math.inf


@pytest.mark.parametrize(("epsilon", "t_ret"), [(1e308, 1), (1e-320, 501.499)])
def test_extreme_errors_give_no_nan(epsilon, t_ret):
    found = estimate_trace(np.random.default_rng(0).normal(size=1000), epsilon, relative=False)
    assert found.t_ret == pytest.approx(t_ret, rel=0.01)
    assert found.t_ret_low <= found.t_ret <= found.t_ret_high


@pytest.mark.parametrize("rewards", [np.random.default_rng(0).normal(size=1000), np.resize([1, -1], 1001)])
def test_a_rate_near_zero_needs_an_absolute_error(rewards):
    with pytest.raises(InputError, match="absolute error with epsilon"):
        estimate_trace(rewards, 0.1, relative=True)
    assert estimate_trace(rewards, 0.1, relative=False).epsilon == 0.1


def test_rewards_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="Scale them down"):
        estimate_trace(np.array([1e308, 1e308]), 0.1, relative=True)


def test_several_traces_pool_their_starts_around_one_rate():
    rng = np.random.default_rng(0)
    traces = [rng.normal(2, 1, steps) for steps in (300, 500, 40)]
    found, rate = estimate(traces, epsilon=0.2, warm_up=0), np.concatenate(traces).mean()
    literal = [literal_return_time(trace, 0.2, rate, start) for trace in traces for start in range(len(trace))]
    assert found.t_ret == pytest.approx(np.mean(literal))


@pytest.mark.slow
@pytest.mark.parametrize(("traces", "steps"), [(8, 1000), (100, 60)])
def test_the_interval_of_several_traces_holds_the_long_run_value(traces, steps):
    rng = np.random.default_rng(0)
    truth = return_mixing_times(rng.normal(size=10**6), 0.2, np.arange(0, 900_000, 10), 0).mean()
    found = [estimate(list(rng.normal(size=(traces, steps))), epsilon=0.2) for _ in range(30)]
    assert np.mean([one.t_ret_low <= truth <= one.t_ret_high for one in found]) >= 0.9


def test_traces_that_each_stay_in_one_task_cannot_bound_t_ret():
    rng = np.random.default_rng(0)
    found = estimate(rng.normal(size=(500, 100)) + rng.choice(RATES, 100))
    assert (found.t_ret_high, found.short_horizon) == (math.inf, True)


@pytest.mark.parametrize("spread", [0, 3])
def test_the_interval_of_an_episode_log_allows_for_returns_that_are_paid_at_once(spread):
    returns, lengths = np.random.default_rng(0).normal(50, spread, 2000), np.full(2000, 50)
    rewards = np.zeros((2000, 50))
    rewards[:, -1] = returns
    found = estimate(returns, episode_lengths=lengths)
    assert found.t_ret < 50 < estimate(rewards.ravel()).t_ret < found.t_ret_high < 1000
