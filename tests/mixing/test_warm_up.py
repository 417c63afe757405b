import math
import re

import numpy as np
import pytest

from pmt_ray import InputError, estimate
from pmt_ray.mixing.trace_rate import rate_of
from tests.mixing.test_batch_means import RATES
from tests.synthetic_traces import Visits

STEPS = np.arange(10_000)
NOISE = np.random.default_rng(0).normal(2, 1, len(STEPS))
NUMBERS = ("reward_rate", "reward_rate_low", "reward_rate_high", "t_ret", "t_ret_high", "steps_needed")


def numbers(found):
    return [getattr(found, name) for name in NUMBERS]


@pytest.mark.parametrize("kind", ["normal", "lognormal", "rare"])
def test_a_steady_trace_of_50_visits_is_seldom_cut_or_called_unsteady(kind):
    rng = np.random.default_rng(0)
    found = [rate_of([Visits(kind, 50, 20)(rng)], None) for _ in range(300)]
    assert np.mean([not one.steady for one in found]) < 0.05
    assert np.mean([one.warm_up > 0 for one in found]) < 0.05


@pytest.mark.parametrize("tau", [1, 7, 20, 39, 40, 78, 200])
@pytest.mark.parametrize("steps", [10_000, 49_999, 51_300])
def test_a_cycle_with_no_noise_is_steady(tau, steps):
    found = rate_of([np.resize(RATES.repeat(tau), steps)], None)
    assert (found.steady, found.warm_up) == (True, 0)


@pytest.mark.parametrize(("length", "depth"), [(20, 30), (300, 1), (1000, 2), (3500, 2)])
def test_a_warm_up_is_cut_and_the_rest_is_measured_as_if_alone(length, depth):
    rewards = NOISE - depth * (length > STEPS)
    found = estimate(rewards)
    assert found.steady
    assert length <= found.warm_up <= 1.4 * length + 50
    assert numbers(found) == numbers(estimate(rewards[found.warm_up :], warm_up=0))
    assert found.steps == len(rewards)
    assert f"first {found.warm_up:,} steps are left out" in found.notes[0]


def test_the_interval_covers_after_a_warm_up_that_fades():
    rng = np.random.default_rng(0)
    found = [rate_of([rng.normal(size=5000) - 3 * np.exp(-STEPS[:5000] / 300)], None).interval() for _ in range(200)]
    assert np.mean([low <= 0 <= high for low, high in found]) >= 0.9


@pytest.mark.parametrize(
    ("change", "is_rising"),
    [
        (STEPS / 5000, True),
        (np.log(STEPS + 50), True),
        (STEPS > 7000, True),
        (-2.0 * (STEPS > 9700), False),
        (2 * np.sin(STEPS / 10_000 * np.pi), False),
    ],
    ids=["line", "ever slower", "late jump", "collapse", "rise and fall"],
)
def test_a_trace_that_never_settles_says_so_and_is_open_on_that_side(change, is_rising):
    found = estimate(NOISE + change)
    assert (found.steady, found.warm_up, found.t_ret_high) == (False, 0, math.inf)
    assert found.reward_rate == pytest.approx(np.mean(NOISE + change))
    assert math.isinf(found.reward_rate_high if is_rising else found.reward_rate_low)
    assert re.search("Warning: The rewards never settle.*few long visits", str(found))


def test_warm_up_0_cuts_nothing_but_still_warns():
    rewards = NOISE - 2 * (STEPS < 1000)
    found = estimate(rewards, warm_up=0)
    assert (found.warm_up, found.steady, found.reward_rate) == (0, False, pytest.approx(rewards.mean()))
    assert "Warning: The rewards settle only after" in str(found)


def test_a_given_warm_up_is_cut_from_each_trace_and_shorter_traces_go():
    found = estimate([NOISE, NOISE[:5000] + 0.01, NOISE[:100] - 9], warm_up=100)
    assert numbers(found) == numbers(estimate([NOISE[100:], NOISE[100:5000] + 0.01], warm_up=0))


def test_traces_together_show_a_warm_up_that_one_hides():
    rewards = np.random.default_rng(0).normal(2, 1, (2000, 64)) - 0.1 * (STEPS[:2000, None] < 300)
    assert estimate(rewards[:, 0]).warm_up == 0
    assert 280 <= estimate(rewards).warm_up <= 450


def test_an_episode_that_is_cut_keeps_its_share():
    found = estimate([10, 40, 60], episode_lengths=[10, 20, 20], warm_up=15)
    assert found.reward_rate == pytest.approx((30 + 60) / 35)


def test_rounded_returns_of_equal_rates_are_steady():
    lengths = np.arange(3, 400)
    assert estimate(np.round(lengths / 3, 6), episode_lengths=lengths).steady


@pytest.mark.parametrize(
    "warm_up", [-1, 0.5, "auto", True, math.nan, math.inf, 10_000, pytest.param(10**400, id="vast")]
)
def test_a_bad_warm_up_is_refused(warm_up):
    with pytest.raises(InputError, match=r"^warm_up: "):
        estimate(NOISE, warm_up=warm_up)


@pytest.mark.parametrize(("traces", "visits"), [(64, 2), (16, 4), (8, 7)])
def test_many_traces_of_a_few_visits_each_are_steady(traces, visits):
    rng = np.random.default_rng(0)
    found = [rate_of(list(rng.choice(RATES, (traces, visits)).repeat(40, axis=1)), None) for _ in range(150)]
    assert np.mean([not one.steady for one in found]) < 0.05
    assert np.mean([one.warm_up > 0 for one in found]) < 0.05


def test_seeds_that_learn_unevenly_or_not_at_all_never_settle():
    gains = np.array([0, 0, 0, 0.5, 3])
    assert not estimate(np.random.default_rng(0).normal(2, 1, (10_000, 5)) + STEPS[:, None] / 10_000 * gains).steady


def test_a_trace_that_ends_early_hides_no_later_change():
    rng = np.random.default_rng(0)
    found = estimate([(rng.normal(2, 1, 10_000) + (STEPS > 7000))[:steps] for steps in (10_000, 10_000, 6000)])
    assert (found.steady, found.reward_rate_high) == (False, math.inf)


def test_a_long_warm_up_is_a_warning_unless_it_was_asked_for():
    rewards = NOISE + 4 * (STEPS > 4500)
    assert "Warning: The warm-up takes 50%" in str(estimate(rewards))
    assert "Warning" not in str(estimate(rewards, warm_up=5000))


@pytest.mark.parametrize("failure", [0, -1])
@pytest.mark.parametrize("episodes", [10, 20, 100])
def test_one_odd_episode_at_an_end_is_a_rare_event(episodes, failure):
    returns = np.ones(episodes)
    returns[failure] = 0
    found = estimate(returns, episode_lengths=50)
    assert (found.warm_up, found.steady, found.reward_rate) == (0, True, pytest.approx(returns.mean() / 50))


def test_a_learning_curve_that_starts_below_zero_is_not_refused():
    assert not estimate(np.linspace(-0.5, 5, 20_000)).steady
