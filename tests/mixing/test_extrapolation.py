from dataclasses import replace

import numpy as np
import pytest

from pmt_ray.mixing.extrapolation import extrapolate
from tests.synthetic import Tasks


@pytest.mark.slow
@pytest.mark.parametrize(
    "tasks",
    [
        Tasks((1, 2, 6), noise=2, tau=10, rel_error=0.4),
        Tasks((1, 2, 6), noise=2, tau=10, switching="cycle"),
        Tasks((1, 1, 1), noise=1, tau=10, rel_error=0.2),
    ],
    ids=["random", "cycle", "equal"],
)
def test_a_thirty_times_longer_tau_agrees_with_direct_traces_there(tasks):
    rng = np.random.default_rng(0)
    measured, _ = tasks.truth(traces=2, horizon=100_000, rng=rng)
    moments = tasks.pool(5000, rng).moments
    predicted, *margins = extrapolate((measured, 0.02, 0.02), moments, tasks.problem, 300, np.random.SeedSequence(0))
    assert predicted == pytest.approx(replace(tasks, tau=300).truth(traces=4, horizon=25_000, rng=rng)[0], rel=0.05)
    assert 0 < min(margins) <= max(margins) < 0.06


@pytest.mark.slow
def test_the_interval_follows_the_error_of_the_rates():
    tasks, rng = Tasks((1, 3), noise=2, tau=10, rel_error=0.3), np.random.default_rng(0)
    found = [
        extrapolate((30, 0, 0), tasks.pool(50, rng).moments, tasks.problem, 10**9, np.random.SeedSequence(seed))
        for seed in range(12)
    ]
    times, *margins = np.transpose(found)
    assert np.mean(margins, axis=1) == pytest.approx(2 * np.log(times).std(ddof=1), rel=0.45)


def test_an_open_end_stays_open_however_small_a_share_the_measured_term_is():
    tasks, seed = Tasks((1, 3), noise=2, tau=10, rel_error=0.3), np.random.SeedSequence(0)
    moments = tasks.pool(50, np.random.default_rng(0)).moments
    _, below, above = extrapolate((30, 0.5, np.inf), moments, tasks.problem, 10**9, seed)
    assert 0 < below < 0.5 < above == np.inf
