import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2

from pmt_ray.mixing.batch_means import long_run_variance

RATES = np.array([1.8, 3.6, 4.4, 5.1, 0.4])


def autoregressive(rng, steps, memory):
    return lfilter([1], [1, -memory], rng.normal(size=steps))


def switching(rng, visits, tau, noise):
    return np.repeat(rng.choice(RATES, visits), tau) + rng.normal(0, noise, visits * tau)


PROCESSES = {
    "independent": (lambda rng: rng.normal(5, 2, 5000), 4),
    "rare": (lambda rng: rng.random(10_000) < 0.003, 0.003 * 0.997),
    "slow": (lambda rng: autoregressive(rng, 50_000, 0.98), 1 / 0.02**2),
    "alternating": (lambda rng: autoregressive(rng, 10_000, -0.5), 1 / 1.5**2),
    "switching": (lambda rng: switching(rng, 100, 1000, 1), 1000 * RATES.var() + 1),
    "switching under noise": (lambda rng: switching(rng, 300, 300, 20), 300 * RATES.var() + 400),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_estimates_centre_on_the_closed_form_and_scatter_as_they_say(name):
    draw, truth = PROCESSES[name]
    rng = np.random.default_rng(0)
    estimates = [long_run_variance(draw(rng)) for _ in range(60)]
    ratios = np.array([estimate.value / truth for estimate in estimates])
    freedom = np.array([estimate.degrees_of_freedom for estimate in estimates])
    assert ratios.mean() == pytest.approx(1, abs=0.15)
    assert np.mean(np.abs(chi2.cdf(ratios * freedom, freedom) - 0.5) < 0.475) >= 0.85


def test_visits_longer_than_the_root_of_a_trace_of_many_chunks():
    rewards = switching(np.random.default_rng(0), 1001, 5001, 1)
    assert long_run_variance(rewards).value == pytest.approx(5001 * RATES.var(), rel=0.2)


def test_a_cycle_of_tasks_cancels():
    rewards = np.tile(np.repeat(RATES, 100), 200)
    assert 0 <= long_run_variance(rewards).value < 0.05 * 100 * RATES.var()


@pytest.mark.parametrize("steps", [1, 2, 7, 600_001])
@pytest.mark.parametrize("reward", [0, 0.1, -1e300])
def test_constant_rewards_have_exactly_none(reward, steps):
    assert long_run_variance(np.full(steps, reward)).value == 0


@pytest.mark.parametrize("steps", range(2, 15))
def test_a_few_rewards_give_a_positive_number(steps):
    assert 0 < long_run_variance(np.arange(steps) ** 2).value < np.inf


def test_an_offset_changes_nothing_and_a_scale_is_squared():
    rewards = autoregressive(np.random.default_rng(0), 10_000, 0.9)
    plain = long_run_variance(rewards).value
    assert long_run_variance(rewards + 1e9).value == pytest.approx(plain, rel=1e-6)
    assert long_run_variance(rewards * 1e150).value == pytest.approx(plain * 1e300)
