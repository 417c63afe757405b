"""The law and the split of σ², against closed forms and simulation."""

import numpy as np
import pytest

from pmt_ray.envs.schedules import RULES, draw_schedule
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.variance_split import TaskMoments, split_variance
from tests.synthetic import STICKY, Tasks

RATES = np.array([1.0, 2.0, 6.0])


def known(rates, variances, tau):
    return TaskMoments.of(tau, np.full(len(rates), 10**12), np.array(rates), np.array(variances))


@pytest.mark.parametrize("switching", [*RULES, STICKY], ids=[*RULES, "matrix"])
def test_the_between_part_is_the_variance_of_long_schedules(switching):
    totals = RATES[draw_schedule(switching, 3, 6000 * 300, np.random.default_rng(0))].reshape(-1, 300).sum(axis=1)
    between, _ = split_variance(known(RATES, [0, 0, 0], tau=7), Problem(switching, 3))
    assert between == pytest.approx(7 * totals.var() / 300, rel=0.06, abs=1e-9)


@pytest.mark.parametrize(("leave", "back"), [(0.5, 0.5), (0.01, 0.03), (1, 0.2), (1, 1)])
def test_two_tasks_have_the_closed_form(leave, back):
    problem = Problem(((1 - leave, leave), (back, 1 - back)), 2)
    between, within = split_variance(known([1, 4], [2, 10], tau=50), problem)
    assert between == pytest.approx(50 * 9 * leave * back * (2 - leave - back) / (leave + back) ** 3, abs=1e-6)
    assert within == pytest.approx((2 * back + 10 * leave) / (leave + back))


def test_noise_in_the_rates_is_not_taken_for_a_difference_between_tasks():
    tasks, rng = Tasks((1, 2, 3), noise=2, tau=5), np.random.default_rng(0)
    parts = [split_variance(tasks.pool(4, rng).moments, tasks.problem) for _ in range(4000)]
    assert np.mean(parts, axis=0) == pytest.approx([5 * 2 / 3, 4], rel=0.03)


@pytest.mark.slow
def test_direct_traces_approach_the_law():
    tasks = Tasks((1, 3), noise=2, tau=4, rel_error=0.05)
    truth, _ = tasks.truth(traces=6, horizon=10**6, rng=np.random.default_rng(0))
    assert t_ret_law(4 * 1 + 2**2, 0.1) == pytest.approx(truth, rel=0.05)
