from itertools import pairwise

import numpy as np
import pytest
import torch
from ray.rllib.core.columns import Columns

from pmt_ray.agents.reinforce.lifetime import Lifetime
from pmt_ray.agents.reinforce.ppo import Ppo
from pmt_ray.agents.reinforce.settings import PPO_BATCH, Course, Settings
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression
from tests.agents.reinforce.test_learner import FOR_EVER

# RLlib would otherwise start a Ray of its own.
pytestmark = pytest.mark.usefixtures("run_study")
HOW = Settings(0.003, 0.0, 0.0)


def test_batches_hold_the_environments_steps_and_the_modules_own_chances():
    learner = Ppo(Progression(7, 4, 3, "random"), Course(1000, 70, 30), HOW)
    learner.train(3 * PPO_BATCH, FOR_EVER)
    runner = learner.algorithm.env_runner
    runner.begin(Progression(7, 4, 3, "random"))
    episodes = [*runner.sample(), *runner.sample()]
    assert sum(map(len, episodes)) == 2 * PPO_BATCH
    assert runner.visit_ends == [70, 140]

    env = CubeEnv(4, 3, 70, episode_cap=30)
    observation, _ = env.reset(seed=7)
    for episode in episodes:
        for time in range(len(episode)):
            np.testing.assert_array_equal(episode.get_observations(time), observation)
            observation, reward, arrived, out_of_time, _ = env.step(episode.get_actions(time))
            assert reward == episode.get_rewards(time)
        assert (arrived, out_of_time) == (episode.is_terminated, episode.is_truncated)
        if episode.is_done:
            observation, _ = env.reset()

        # The learner's module, not the runner's copy of it.
        module = learner.algorithm.learner_group._learner.module["default_policy"]
        output = module.forward_exploration({Columns.OBS: torch.from_numpy(episode.get_observations()[:-1])})
        expected = torch.log_softmax(output[Columns.ACTION_DIST_INPUTS], 1).numpy()
        np.testing.assert_allclose(episode.get_extra_model_outputs(Columns.ACTION_DIST_INPUTS), expected, atol=1e-5)
        taken = expected[np.arange(len(episode)), episode.get_actions()]
        np.testing.assert_allclose(episode.get_extra_model_outputs(Columns.ACTION_LOGP), taken, atol=1e-5)


def test_weights_are_those_in_force_and_pauses_leave_no_mark():
    arguments = Progression(1, 4, 3, "cycle"), Course(350, 130, 30), HOW
    learner, seen = Ppo(*arguments), []
    for until in [(100, FOR_EVER), (FOR_EVER, 1), (200, 2), (FOR_EVER, 2), (FOR_EVER, 3)]:
        learner.train(*until)
        seen.append((learner.step, learner.visit, learner.weights))
    assert [entry[:2] for entry in seen] == [(100, 0), (130, 1), (200, 1), (260, 2), (350, 2)]
    changed = [not np.array_equal(earlier[2], later[2]) for earlier, later in pairwise(seen)]
    assert changed == [False, True, False, True]

    straight = Ppo(*arguments)
    straight.train(FOR_EVER, FOR_EVER)
    np.testing.assert_array_equal(straight.weights, learner.weights)


def test_it_learns():
    progression, course = Progression(0, 4, 2, "random"), Course(1500, 0, 30)
    found = Lifetime(Ppo(progression, course, HOW), progression, course).measure()
    assert found["reward_rate"] > found["chance_rate"] + 0.3
    assert found["tasks_visited"] == 2
