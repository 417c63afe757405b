from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

from pmt_ray.envs.lockstep import in_lockstep
from pmt_ray.envs.locomotion import Locomotion
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.kinds.learner.evaluation import whole_episodes
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from tests.conftest import ROOT, agent_for


@pytest.mark.parametrize("least", [1, 17, 60])
def test_each_lane_plays_on_to_the_end_of_an_episode(least):
    seeds = [seed_sequence(0, lane) for lane in range(5)]
    with closing(Shard(agent_for("random", "CartPole"), "")) as shard:
        played = whole_episodes(shard, seeds, least, np.inf)
        alone = [shard.advance(shard.reset([seed]), 300).episode_returns[0] for seed in seeds]
    expected = []
    for returns in alone:
        last = next(step for step in range(least - 1, 300) if not np.isnan(returns[step]))
        expected += [value for value in returns[: last + 1] if not np.isnan(value)]
    assert played.returns.tolist() == expected == played.lengths.tolist()


def test_a_shown_task_keeps_mujocos_fast_path_with_the_same_result():
    task = resolve_task("Hopper", {}, ROOT).shown_as(1, 3)
    fast, plain = task.make(), gym.make("Hopper-v4")
    assert fast.reset(seed=0)[0].tolist() == [*plain.reset(seed=0)[0], 0, 1, 0]
    envs, _ = in_lockstep([fast], task.time_limit)
    assert isinstance(envs.inner, Locomotion)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 3)):
        (observation,), (reward,), _ = envs.step([action])
        expected, paid, *_ = plain.step(action)
        assert (observation.tolist(), reward) == ([*expected, 0, 1, 0], paid)
    with pytest.raises(ValueError, match="Remove observe_task"):
        load_player("bundled", task)
