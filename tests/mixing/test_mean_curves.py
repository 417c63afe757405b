import numpy as np
import pytest

from pmt_ray.mixing import mean_curves
from pmt_ray.mixing.expected_return import discount_needed, t_expected
from pmt_ray.mixing.mean_curves import TaskCurve, expected_gaps
from pmt_ray.mixing.outlook import outlook_of
from pmt_ray.mixing.problem import Problem
from tests.conftest import first_is_quick

FLAT, STEPS = np.ones((3, 1000)), np.arange(1000)
NOISES = {
    "normal": lambda rng, means: rng.normal(means, 2),
    "rare": lambda rng, means: means * 20 * (rng.random(means.shape) < 0.05),
    "a level for each visit": lambda rng, means: means * rng.normal(1, 0.1, (len(means), 1)),
}


@pytest.mark.parametrize("tau", [1, 2, 3, 7, 64, 1000])
def test_visits_that_agree_keep_every_step(tau, monkeypatch):
    monkeypatch.setattr(mean_curves, "CHUNK_STEPS", 100)
    visit = np.random.default_rng(tau).normal(5, 1, tau)
    curve = TaskCurve.of(np.tile(visit, 5), tau)
    np.testing.assert_allclose(curve.rates, [visit.mean()] * 5)
    np.testing.assert_allclose(curve.shape, visit - visit.mean(), atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("noise", first_is_quick(NOISES))
@pytest.mark.parametrize("means", [FLAT, FLAT * [[0.8], [1], [1.2]], FLAT * STEPS / 500], ids=["flat", "apart", "ramp"])
def test_the_noise_of_a_small_pool_does_not_inflate_the_measures(means, noise):
    rng, outlook = np.random.default_rng(0), outlook_of(Problem("random", 3))

    def measures(gaps):
        return t_expected(gaps, outlook, 0.1), 1 / (1 - discount_needed(gaps, outlook, 0.1))

    def of_a_pool():
        curves = [TaskCurve.of(NOISES[noise](rng, np.tile(own, (16, 1))).ravel(), 1000) for own in means]
        return measures(expected_gaps(curves, outlook.weights, 0.1))

    # The plain mean of a flat pool gives up to 160 steps, where the truth is 1.
    found = np.median([of_a_pool() for _ in range(100)], axis=0)
    assert found == pytest.approx(measures(means - means.mean()), rel=0.1)


def test_noise_over_the_error_leaves_only_clear_gaps():
    noise, shares = np.random.default_rng(0).normal(size=(2, 160)), np.array([0.5, 0.5])
    alike, apart = ([TaskCurve.of(own, 10) for own in noise + offsets] for offsets in (0, [[0], [5]]))
    assert expected_gaps(alike, shares, 0.01) is None
    np.testing.assert_allclose(expected_gaps(apart, shares, 0.01).mean(axis=1), [-2.5, 2.5], rtol=0.05)
