import numpy as np
import pytest

from pmt_ray.hashing import seed_sequence
from pmt_ray.rollout import evaluation
from tests.conftest import agent_for
from tests.twins import single_env_rollout


def test_takes_the_first_episode_of_each_seed_however_long():
    agent = agent_for("random", "CartPole")
    seeds = [seed_sequence(0, "episode", number) for number in range(20)]
    returns = [single_env_rollout(agent.task.make(), agent.policy, seed, 500)[1][0] for seed in seeds]
    measured = evaluation.evaluate(agent, episodes=20)
    assert (measured.mean_return, measured.std_return) == pytest.approx((np.mean(returns), np.std(returns)))
    assert (measured.episodes, measured.reward_rate, measured.notes) == (20, 1, [])


def test_endless_episodes_are_cut_off_with_a_note(monkeypatch):
    monkeypatch.setattr(evaluation, "EPISODE_CAP", 50)
    measured = evaluation.evaluate(agent_for("random", "tests.toy_envs:Payout-v0", mean=-2), episodes=3)
    assert (measured.mean_return, measured.reward_rate) == (-100, -2)
    assert "3 of 3 episodes had not ended after 50 steps" in measured.notes[0]
