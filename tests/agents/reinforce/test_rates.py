from copy import deepcopy

import numpy as np
import pytest

from pmt_ray.agents.reinforce.learner import Reinforce
from pmt_ray.agents.reinforce.moves import places_in
from pmt_ray.agents.reinforce.network import uniform_policy
from pmt_ray.agents.reinforce.rates import chance_rates, exact_rates, sampled_rates
from pmt_ray.agents.reinforce.settings import Course, Settings
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression
from tests.agents.reinforce import twins
from tests.agents.reinforce.test_learner import FOR_EVER, stirred


def test_chance_in_closed_form():
    # From the corner, one move in six nears the goal for each axis on which the goal is not 0.
    np.testing.assert_allclose(chance_rates(10, 1, np.array([7, 70, 307, 999])), np.array([1, 1, 2, 3]) / 6)


@pytest.mark.parametrize("goal", [(0, 0, 1), (2, 0, 1), (1, 1, 1), (2, 2, 2)])
def test_exact_rates_are_the_stationary_ones(goal):
    goals, weights = np.array([np.ravel_multi_index(goal, (3, 3, 3))]), stirred(3, 0)
    expected = twins.stationary_rate(twins.chances_of(weights, 3), 3, goal, 12)
    assert exact_rates(weights, places_in(3), goals, 12)[0] == pytest.approx(expected, rel=1e-5)
    by_chance = twins.stationary_rate(lambda cell, goal: [1 / 6] * 6, 3, goal, 12)
    assert chance_rates(3, 12, goals)[0] == pytest.approx(by_chance, rel=1e-10)


def test_random_moves_earn_the_exact_rate_in_the_learner_and_the_environment():
    progression, rng = Progression(3, 10, 1, "random"), np.random.default_rng(0)
    exact = chance_rates(10, 100, progression.goals)[0]

    learner = Reinforce(progression, Course(10**6, 0, 100), Settings(lr=0.0, discount=0.0, entropy=0.0))
    learner.weights[:] = 0
    learner.train(FOR_EVER, FOR_EVER)
    assert learner.reward / learner.step == pytest.approx(exact, abs=0.0015)
    sampled = sampled_rates(uniform_policy(10), places_in(10), progression.goals, 100, 10_000, rng)
    assert sampled[0] == pytest.approx(exact, abs=0.0015)

    env, total = CubeEnv(), 0
    env.reset(seed=3)
    for action in rng.integers(6, size=100_000):
        _, reward, arrived, out_of_time, _ = env.step(action)
        total += reward
        if arrived or out_of_time:
            env.reset()
    assert total / 100_000 == pytest.approx(exact, abs=0.005)


def test_single_draws_are_unbiased_where_a_mean_over_episodes_is_not():
    progression, rng = Progression(4, 3, 26, "random"), np.random.default_rng(0)
    weights, places, goals = stirred(3, 1), places_in(3), np.array([1])
    exact = exact_rates(weights, places, goals, 30)[0]
    draws = sampled_rates(weights, places, np.repeat(goals, 20_000), 30, 1, rng)
    assert draws.mean() == pytest.approx(exact, abs=3 * draws.std() / np.sqrt(len(draws)))

    env, policy = CubeEnv(3, 26, switching="cycle", episode_cap=30), twins.torch_policy(weights)
    observation, _ = env.reset(seed=progression.seed)
    for _ in range(progression.goals.tolist().index(1)):
        env.step(0)
        observation, _ = env.reset()
    episodes = [twins.play(policy, deepcopy(env), observation, 30, rng) for _ in range(150)]
    assert np.mean([np.mean(episode.rewards) for episode in episodes]) > exact + 0.05
