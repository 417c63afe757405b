import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray.mixing.summary import summarise


@given(st.integers(1, 5000), st.integers(1, 300), st.integers(1, 5))
def test_equals_numpy_on_the_whole(steps, count, parts):
    rng = np.random.default_rng([steps, count])
    starts = rng.integers(steps, size=count)
    times = rng.integers(1, steps - starts + 2)
    batches = [(starts[part], times[part]) for part in np.array_split(np.arange(count), min(parts, count))]
    summary = summarise(lambda: batches, steps)
    measured = (summary.t_ret, summary.t_ret_median, summary.t_ret_p90, summary.t_ret_max, summary.censored)
    expected = (
        times.mean(),
        np.median(times),
        np.percentile(times, 90),
        times.max(),
        np.mean(times == steps - starts + 1),
    )
    assert measured == pytest.approx(expected)


@pytest.mark.parametrize(("steps", "short"), [(499, True), (500, False)])
def test_a_horizon_under_fifty_times_the_estimate_is_short(steps, short):
    assert summarise(lambda: [(np.array([0, 1]), np.array([5, 15]))], steps).short_horizon is short
