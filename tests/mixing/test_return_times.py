import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray import InputError, return_mixing_times
from pmt_ray.mixing import return_times
from pmt_ray.mixing.return_times import return_time_batches
from pmt_ray.mixing.rewards import running_averages
from tests.twins import exact_return_times, scanned_return_time

# Tenths make exact ties common, and none of them is exact in binary.
tenths = st.integers(-30, 30).map(lambda count: Fraction(count, 10))
traces = st.lists(tenths, min_size=1, max_size=40)
errors = st.integers(0, 20).map(lambda count: Fraction(count, 10))


@given(traces, errors, st.none() | tenths)
def test_equals_literal_algorithm_1(rewards, epsilon, rate):
    times = return_mixing_times([float(r) for r in rewards], float(epsilon), rate=None if rate is None else float(rate))
    assert times.dtype == np.int64
    assert times.tolist() == exact_return_times(rewards, epsilon, rate)


@given(traces, errors, tenths, st.integers(1, 12), st.data())
def test_chunk_size_and_choice_of_starts_change_nothing(rewards, epsilon, rate, chunk_steps, data):
    expected = np.array(exact_return_times(rewards, epsilon, rate))
    chosen = np.array(data.draw(st.lists(st.integers(0, len(rewards) - 1))), dtype=np.int64)
    for starts, wanted in ((None, expected), (chosen, expected[chosen])):
        batches = return_time_batches(np.array(rewards, float), float(epsilon), float(rate), starts, chunk_steps)
        assert np.concatenate([times for _, times in batches]).tolist() == wanted.tolist()


@pytest.mark.parametrize("offset", [0, -5, 1e7])
def test_equals_a_scan_on_a_switching_trace_of_several_chunks(offset):
    rng = np.random.default_rng(0)
    rewards = np.repeat(rng.choice([0.0, 1.0, 4.0], 2500), 1000) + rng.normal(size=2_500_000)
    starts = rng.integers(len(rewards), size=15)
    expected = [scanned_return_time(rewards, 0.06, 5 / 3, start) for start in starts]
    assert return_mixing_times(rewards + offset, 0.06, starts, 5 / 3 + offset).tolist() == expected


@pytest.mark.parametrize("steps", [1, 1 << 14, 40_000])
def test_the_compiled_loops_equal_numpy_to_the_bit(steps):
    rng, (levels, last_above) = np.random.default_rng(0), return_times._loops()
    arguments = (rng.lognormal(3, 4, steps), 10**12, np.array([1e7 / 3, 1e-10, 5e9]), 0.7, 0.1)
    expected = return_times._levels(*arguments)
    assert [part.tobytes() for part in levels(*arguments)] == [part.tobytes() for part in expected]
    values = rng.integers(-9, 9, steps).cumsum() * 1.0
    assert last_above(values, values).tolist() == return_times.last_above(values, values).tolist()


def test_a_trace_long_enough_to_be_compiled_equals_a_scan():
    rewards = np.random.default_rng(0).normal(size=return_times._COMPILED_FROM)
    starts = [0, 1_234_567, len(rewards) - 99]
    expected = [scanned_return_time(rewards, 0.002, 0, start) for start in starts]
    assert return_mixing_times(rewards, 0.002, starts, 0).tolist() == expected


def test_ties_stay_within_at_the_end_of_a_long_trace():
    rewards = np.tile([0.4, 0.2], 1_500_000)  # every window is within 0.1 of 0.3, and the shortest are exactly 0.1 off
    assert return_mixing_times(rewards, 0.1, rate=0.3).max() == 1
    assert return_mixing_times(rewards, 0.0999, rate=0.3).min() == 2


def test_a_censored_start_is_one_more_than_its_longest_window():
    assert return_mixing_times([1, 1, 1, 1], 0.5, rate=0).tolist() == [5, 4, 3, 2]


def test_independent_rewards_follow_the_last_exit_law():
    # Hjort and Fenstad: the mean of t_ret tends to twice Catalan's constant times σ²/ε².
    rewards = np.random.default_rng(1).normal(size=4_000_000)
    mean = return_mixing_times(rewards, 0.05, np.arange(0, 3_900_000, 100), rate=0).mean()
    assert mean == pytest.approx(1.8319 / 0.05**2, rel=0.08)


def test_memory_does_not_grow_with_the_trace():
    def peak(steps):
        rewards = np.broadcast_to(np.float32(1), steps)
        tracemalloc.start()
        return_mixing_times(rewards, 0.1, np.arange(0, steps, steps // 100), rate=2)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(100)
    assert peak(30_000_000) < 1.1 * peak(3_000_000)


@pytest.mark.parametrize("container", [list, tuple, pd.Series, lambda values: np.array(values, bool)])
def test_takes_the_usual_containers(container):
    assert return_mixing_times(container([1, 0, 0, 1]), 0.2).tolist() == exact_return_times([1, 0, 0, 1], "0.2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], 0.1), "one reward a step"),
        (([[1, 2]], 0.1), "one reward a step"),
        (([1, np.nan], 0.1), "step 1 is nan"),
        (([1, 2], -0.1), "epsilon"),
        (([1, 2], np.nan), "epsilon"),
        (([1, 2], 0.1, [2]), "2 is outside"),
        (([1, 2], 0.1, [-1]), "-1 is outside"),
        (([1, 2], 0.1, [0.5]), "whole"),
        (([1, 2], 0.1, None, np.inf), "rate"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        return_mixing_times(*arguments)


def test_running_averages_equal_plain_means():
    rewards = np.random.default_rng(2).normal(size=1_200_000)
    starts, lengths = np.array([0, 7, 1_048_576]), np.array([1, 100, 1_048_576, 1_200_000])
    expected = [[rewards[s : s + h].mean() if s + h <= len(rewards) else np.nan for h in lengths] for s in starts]
    np.testing.assert_allclose(running_averages(rewards, starts, lengths), expected, atol=1e-9)
