"""t_ret from a few episodes, against long traces that are built step by step."""

import math

import numpy as np
import pytest

from pmt_ray.envs.schedules import draw_schedule
from pmt_ray.errors import InputError
from pmt_ray.mixing.episode_times import t_ret_of_episodes
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.return_times import return_mixing_times
from tests.conftest import first_is_quick
from tests.twins import scanned_return_time


def mean_time(episodes, tau, resumes, problem, seeds=8):
    arrays = [[np.array(rewards, float) for rewards in of_task] for of_task in episodes]
    return np.mean([t_ret_of_episodes(arrays, tau, resumes, problem, np.random.SeedSequence(s)) for s in range(seeds)])


def literal_trace(episodes, tau, resumes, switching, steps, rng, is_geometric=False):
    rewards, left = [], [[] for _ in episodes]
    for task in draw_schedule(switching, len(episodes), steps // max(1, tau), rng):
        if not resumes:
            left[task] = []
        played, length = 0, rng.geometric(1 / tau) if is_geometric else tau
        while played < length or (tau == 0 and (played == 0 or left[task])):
            left[task] = left[task] or list(episodes[task][int(rng.random() * len(episodes[task]))][::-1])
            rewards.append(left[task].pop())
            played += 1
        if len(rewards) >= steps:
            break
    return np.array(rewards, float)


UNEVEN = [[[0, 0, 3], [0, 1, 0, 0, 0, 0, 5]], [[4], [3, 3, 0, 1], [5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0]], [[2, 6], [1] * 5]]


@pytest.mark.parametrize("switching", first_is_quick(["random", "cycle"]))
@pytest.mark.parametrize(("tau", "resumes"), first_is_quick([(2, False), (9, False), (2, True), (9, True), (0, False)]))
def test_it_agrees_with_a_trace_built_step_by_step(tau, resumes, switching):
    rng = np.random.default_rng(0)
    trace = literal_trace(UNEVEN, tau, resumes, switching, 150_000, rng)
    rate, starts = trace.mean(), rng.integers(len(trace) - 1500, size=2500)
    truth = np.mean([scanned_return_time(trace[start : start + 1500], 0.25 * rate, rate, 0) for start in starts])
    assert mean_time(UNEVEN, tau, resumes, Problem(switching, 3, rel_error=0.25)) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("tau", [5, 10**7])
def test_a_cycle_of_steady_tasks_has_its_exact_value(tau, resumes):
    # With 1,000 steps a visit, t_ret is already in proportion to τ.
    steps = min(tau, 1000)
    trace = np.tile(np.repeat([-0.1, -0.3], steps), 6)
    exact = np.mean([scanned_return_time(trace, 0.02 + 1e-12, -0.2, start) for start in range(2 * steps)]) * tau / steps
    episodes = [[[-0.1] * 3, [-0.1] * 4], [[-0.3] * 7]]
    assert mean_time(episodes, tau, resumes, Problem("cycle", 2, rel_error=0.1), 2) == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(("tau", "resumes"), [(0, False), (1, True), (10**7, True), (10**7, False)])
def test_one_task_mixes_as_its_episodes_do_whatever_the_visits(tau, resumes):
    trace = literal_trace(UNEVEN[:1], 0, False, "cycle", 200_000, np.random.default_rng(0))
    truth = return_mixing_times(trace, 0.1, rate=0.9).mean()
    assert mean_time(UNEVEN[:1], tau, resumes, Problem("cycle", 1, epsilon=0.1), 3) == pytest.approx(truth, rel=0.1)


@pytest.mark.slow
def test_millions_of_short_episodes_follow_the_law():
    law = 1.8319 * 0.25 / 0.0005**2
    assert mean_time([[[0], [1]]], 10**7, False, Problem("cycle", 1, rel_error=0.001)) == pytest.approx(law, rel=0.08)


def test_resumed_visits_of_whole_episodes_are_as_reset_ones():
    episodes, problem = [[[9, 0, 0, 0]], [[0, 0, 0, 9]]], Problem("random", 2, rel_error=0.2)
    assert mean_time(episodes, 4, True, problem) == pytest.approx(mean_time(episodes, 4, False, problem), rel=0.03)


@pytest.mark.parametrize(("tau", "resumes"), [(0, False), (3, True), (3, False), (10**7, False)])
def test_constant_rewards_mix_at_once(tau, resumes):
    assert mean_time([[[0.1] * 5, [0.1]], [[0.1] * 70]], tau, resumes, Problem("random", 2, rel_error=0.01), 1) == 1


@pytest.mark.parametrize("episodes", [[[[0, 0]], [[0]]], [[[1, 1]], [[-1, -1]]], [[[3, 3], [-2, -2]], [[1, 0]]]])
@pytest.mark.parametrize("tau", [0, 4])
def test_a_rate_near_zero_needs_an_absolute_error(episodes, tau):
    assert math.isnan(mean_time(episodes, tau, False, Problem("random", 2, rel_error=0.1), 1))
    assert mean_time(episodes, tau, False, Problem("random", 2, epsilon=0.3), 1) >= 1


def test_a_rare_reward_of_one_sign_is_not_near_zero():
    law = 1.8319 * 0.002 * 0.998 / 0.001**2
    found = mean_time([[[1], *[[0]] * 499]], 1, False, Problem("cycle", 1, rel_error=0.5))
    assert found == pytest.approx(law, rel=0.15)


def test_a_time_too_long_to_work_out_is_declined():
    assert math.isnan(mean_time(UNEVEN, 1, True, Problem("random", 3, epsilon=1e-4), 1))


def test_the_same_seed_gives_the_same_time():
    episodes, seed = (
        [[np.array(rewards, float) for rewards in of_task] for of_task in UNEVEN],
        np.random.SeedSequence(1),
    )
    assert len({t_ret_of_episodes(episodes, 9, True, Problem("random", 3, rel_error=0.1), seed) for _ in range(2)}) == 1


def test_a_reward_that_is_not_finite_is_refused():
    with pytest.raises(InputError, match="finite"):
        mean_time([[[1, math.nan]]], 0, False, Problem("cycle", 1, epsilon=0.1), 1)


# Long beside a visit, so that much of the reward is in the few visits that outlast τ.
RAMPS = [[list(range(30))], [list(range(20, 0, -1)), list(range(40))]]


@pytest.mark.parametrize("resumes", first_is_quick([False, True]))
@pytest.mark.parametrize(
    ("episodes", "tau", "switching", "is_geometric"),
    first_is_quick(
        [
            (UNEVEN, 2, "random", True),
            (UNEVEN, 40, "cycle", True),
            (RAMPS, 6, "cycle", True),
            (UNEVEN, 3, "walk", False),
        ]
    ),
)
def test_geometric_visits_and_walks_agree_with_a_literal_trace(episodes, tau, switching, is_geometric, resumes):
    trace = literal_trace(episodes, tau, resumes, switching, 400_000, np.random.default_rng(0), is_geometric)
    truth = return_mixing_times(trace, 0.3 * trace.mean(), rate=trace.mean()).mean()
    problem = Problem(switching, len(episodes), rel_error=0.3, is_geometric=is_geometric)
    assert mean_time(episodes, tau, resumes, problem, 16) == pytest.approx(truth, rel=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(("tau", "resumes"), [(1, True), (3, False), (3, True), (10**4, False)])
def test_geometric_visits_to_steady_tasks_follow_the_law(tau, resumes):
    law = 1.8319 * (2 * tau - 1) * np.var([1, 3]) / 0.08**2
    problem = Problem("random", 2, epsilon=0.08, is_geometric=True)
    assert mean_time([[[1] * 7], [[3] * 4]], tau, resumes, problem, 24) == pytest.approx(law, rel=0.08)


def test_geometric_visits_keep_no_task_in_step_with_its_episodes():
    episodes, rng = [[[6, 6, 0, 0, 0, 0]], [[0, 0, 0, 0, 6, 6]]], np.random.default_rng(0)
    truth = return_mixing_times(literal_trace(episodes, 6, True, "cycle", 100_000, rng, True), 0.21, rate=2).mean()
    problem = Problem("cycle", 2, epsilon=0.21, is_geometric=True)
    assert mean_time(episodes, 6, True, problem) == pytest.approx(truth, rel=0.05)


def test_a_rate_is_near_zero_if_it_is_so_in_the_steps_that_geometric_visits_reach():
    episodes, problem = [[[1, -2, *[0] * 40, 1000]]], Problem("cycle", 1, rel_error=0.1, is_geometric=True)
    assert math.isnan(mean_time(episodes, 2, False, problem, 1))
    assert mean_time(episodes, 1000, False, problem, 1) > 1


@pytest.mark.slow
def test_a_walk_is_followed_to_the_few_tasks_that_differ():
    rates = np.where(np.arange(100) < 4, 1.5, 1.0)
    trace = rates[draw_schedule("walk", 100, 10**7, np.random.default_rng(0))]
    truth = return_mixing_times(trace, 0.1, rate=rates.mean()).mean()
    episodes, problem = [[np.array([rate])] for rate in rates], Problem("walk", 100, epsilon=0.1)
    found = [t_ret_of_episodes(episodes, 1, False, problem, np.random.SeedSequence(seed)) for seed in range(10)]
    assert np.mean(found) == pytest.approx(truth, rel=0.15)
    assert np.std(found) < 0.25 * truth
