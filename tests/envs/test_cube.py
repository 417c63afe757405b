import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pmt_ray.envs
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression


def places(observation):
    return observation.reshape(6, -1).argmax(axis=1)


def test_it_is_a_registered_gymnasium_environment():
    env = gymnasium.make("pmt/Cube-v0", num_tasks=5, tau=30)
    check_env(env.unwrapped)
    observation, _ = env.reset(seed=0)
    assert observation.reshape(6, 10).sum(axis=1).tolist() == [1] * 6
    assert gymnasium.make("pmt/Cube-v0", size=4).observation_space.shape == (24,)


def test_the_straight_way_is_paid_at_every_step_and_a_wall_is_not():
    env = CubeEnv()
    goal = places(env.reset(seed=1)[0])[3:]
    observation, reward, *_ = env.step(0)
    assert (places(observation)[:3].tolist(), reward) == ([0, 0, 0], 0)
    steps = [env.step(action) for action in np.repeat([1, 3, 5], goal)]
    assert [step[1:4] for step in steps] == [(1, False, False)] * (goal.sum() - 1) + [(1, True, False)]


@pytest.mark.parametrize(("tau", "switching"), [(7, "random"), (25, "random"), (7, "walk")])
def test_the_task_changes_every_tau_steps_whatever_the_agent_does(tau, switching):
    progression, rng = Progression(3, 3, 4, switching), np.random.default_rng(0)
    env, goals, length = CubeEnv(3, 4, tau, switching, episode_cap=10), [], 0
    observation, _ = env.reset(seed=3)
    for step in range(1, 20 * tau + 1):
        goals.append(np.ravel_multi_index(places(observation)[3:], (3, 3, 3)))
        observation, _, arrived, out_of_time, _ = env.step(rng.integers(6))
        length += 1
        assert out_of_time == (not arrived and (length == 10 or step % tau == 0))
        if arrived or out_of_time:
            (observation, _), length = env.reset(), 0
            assert not places(observation)[:3].any()
    assert goals == np.repeat(progression.goals[progression.tasks(20)], tau).tolist()


def test_every_episode_is_a_visit_and_every_cell_but_the_start_a_goal():
    env = CubeEnv(3, 27, switching="cycle", episode_cap=1)
    seen = [env.reset(seed=0)]
    for _ in range(26):
        env.step(0)
        seen.append(env.reset())
    assert [info["task"] for _, info in seen] == [*range(26), 0]
    assert {np.ravel_multi_index(places(observation)[3:], (3, 3, 3)) for observation, _ in seen} == set(range(1, 27))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"size": 1}, "size: 1 is not allowed"),
        ({"size": 2, "num_tasks": 9}, "more than the 8 sites"),
        ({"tau": "episodes"}, "tau: .* write episode"),
        ({"tau": 0}, "tau: .* write episode"),
        ({"switching": "cyclic"}, "Did you mean 'cycle'"),
        ({"switching": "no_repeat"}, "needs two tasks"),
    ],
)
def test_bad_settings_are_refused(kwargs, message):
    with pytest.raises(pmt_ray.InputError, match=message):
        CubeEnv(**kwargs)
