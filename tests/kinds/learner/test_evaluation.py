from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from pmt_ray.api import plan_study
from pmt_ray.envs.lockstep import in_lockstep
from pmt_ray.envs.locomotion import Locomotion
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.kinds.learner.evaluation import FINAL_EFFORT, whole_episodes
from pmt_ray.kinds.table import load_study
from pmt_ray.policies.actor import Actor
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
    fast, plain = task.make(), resolve_task("Hopper", {}, ROOT).make()
    assert fast.reset(seed=0)[0].tolist() == [*plain.reset(seed=0)[0], 0, 1, 0]
    envs, _ = in_lockstep([fast], task.time_limit)
    assert isinstance(envs.inner, Locomotion)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 3)):
        (observation,), (reward,), _ = envs.step([action])
        expected, paid, *_ = plain.step(action)
        assert (observation.tolist(), reward) == ([*expected, 0, 1, 0], paid)
    with pytest.raises(ValueError, match="Remove observe_task"):
        load_player("bundled", task)


def test_evaluation_is_batched_on_instances_and_seeds_that_training_never_has(tmp_path):
    kwargs = {"log": str(log := tmp_path / "log"), "max_episode_steps": 5}
    tasks = [{"env": "tests.kinds.learner.things:NotesItsSeeds-v0", "kwargs": kwargs}]
    study = {"kind": "learner", "tasks": tasks, "agents": ["a2c"], "tau": 5, "steps": 2000}
    (cell,) = plan_study(load_study(study)).cells
    trial = cell.trial(cell.points[0], 0)
    log.unlink()
    life = trial.new_life()
    life.learner.train(lambda: life.envs[0].steps > 100)
    trained = pd.read_csv(log, header=None)
    log.unlink()
    assert isinstance(life.learner.frozen()(trial.course.tasks[0], trial.loading).policy, Actor)
    with closing(trial.evaluator()) as evaluator:
        evaluator.play(life.learner.frozen(), [0], FINAL_EFFORT)
    evaluated = pd.read_csv(log, header=None).dropna()
    assert evaluated.nunique().tolist() == [16, 16]
    assert trained[1].nunique() > 20
    assert not evaluated.isin(trained.to_numpy().ravel().tolist()).any(axis=None)
