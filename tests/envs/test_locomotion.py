import importlib
import inspect
import sys
import types

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from pmt_ray.envs.lockstep import in_lockstep
from pmt_ray.envs.locomotion import Locomotion, is_locomotion
from pmt_ray.envs.lookup import PAPER_TASKS, make_env
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from tests.conftest import ROOT, first_is_quick

LANES = 3


@pytest.mark.parametrize("as_given", first_is_quick([np.float32, np.float64, np.ndarray.tolist]))
@pytest.mark.parametrize("name", first_is_quick(PAPER_TASKS))
def test_every_bit_equals_gymnasiums_step(name, as_given):
    task, rng = resolve_task(name, {}, ROOT), np.random.default_rng(0)
    ours, theirs = ([task.make() for _ in range(LANES)] for _ in range(2))
    assert is_locomotion(ours[0])
    for seed, env in [*enumerate(ours), *enumerate(theirs)]:
        env.reset(seed=seed)
    batch, falls = Locomotion(ours), 0
    for _ in range(200):
        # Past the bounds too, which the physics clips and the cost does not.
        actions = as_given(rng.uniform(-1.5, 1.5, (LANES, *task.action_space.shape)))
        for mine, env, action, *found in zip(ours, theirs, actions, *batch.step(actions), strict=True):
            observation, reward, terminated, _, _ = env.step(action)
            assert (found[0].tolist(), *found[1:]) == (observation.tolist(), reward, terminated)
            if terminated:
                falls += 1
                assert mine.reset()[0].tolist() == env.reset()[0].tolist()
    assert (falls > 0) == (name in ("Hopper", "Walker2d", "Ant"))


@pytest.mark.parametrize("name", ["Hopper", "Walker2d", "Ant"])
def test_every_joint_and_speed_ends_an_episode_where_gymnasium_says(name):
    ours, theirs = (resolve_task(name, {}, ROOT).make() for _ in range(2))
    joints, rest = ours.unwrapped.model.nq, np.zeros((1, *ours.action_space.shape))
    batch, ends = Locomotion([ours]), []
    for part in range(joints + ours.unwrapped.model.nv):
        for shift in (-150, -1.1, -0.6, 0.3, 0.9, 150):
            for env in (ours, theirs):
                env.reset(seed=0)
                state = env.unwrapped.state_vector()
                state[part] += shift
                env.unwrapped.set_state(state[:joints], state[joints:])
            ends.append(theirs.step(rest[0])[2])
            assert batch.step(rest)[2].tolist() == ends[-1:]
    assert set(ends) == {False, True}


@pytest.mark.parametrize(
    ("name", "kwargs", "scale", "expected"),
    [
        ("Hopper", {"max_episode_steps": 50}, 1, True),
        ("Hopper", {"healthy_reward": 2}, 1, False),
        ("Hopper", {}, 2, False),
        ("Hopper-v5", {}, 1, False),
        ("InvertedPendulum", {}, 1, False),
    ],
)
def test_any_other_task_keeps_the_general_path(name, kwargs, scale, expected):
    assert is_locomotion(resolve_task(name, kwargs, ROOT, scale).make()) == expected


def test_an_action_of_the_wrong_shape_is_not_broadcast():
    env = resolve_task("Hopper", {}, ROOT).make()
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"must have the shape \(3,\), not \(1,\)"):
        Locomotion([env]).step([[0.5]])


def install_release(monkeypatch, name, old, new):
    """Gymnasium's own module for the task, with an edit."""
    real = importlib.import_module(gym.spec(f"{name}-v4").entry_point.partition(":")[0])
    source, edited = inspect.getsource(real), types.ModuleType(real.__name__)
    assert old in source
    exec(source.replace(old, new), vars(edited))
    monkeypatch.setitem(sys.modules, real.__name__, edited)


def takes_the_fast_path(name):
    return isinstance(in_lockstep([make_env(gym.spec(f"{name}-v4"), {})], 1000)[0], Locomotion)


@pytest.mark.parametrize("name", PAPER_TASKS)
def test_a_release_that_changes_no_result_keeps_the_fast_path(name, monkeypatch):
    assert takes_the_fast_path(name)
    install_release(monkeypatch, name, "x_velocity", "speed")
    assert takes_the_fast_path(name)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("HalfCheetah", "ctrl_cost_weight=0.1", "ctrl_cost_weight=0.1000001"),
        ("HalfCheetah", "np.square(action)", "np.square(action, dtype=float)"),
        ("HalfCheetah", "np.square(action)", "np.square(np.clip(action, -1, 1))"),
        ("HalfCheetah", "terminated = False", "terminated = abs(self.data.qpos[2]) > 3"),
        ("Swimmer", "from_observation=True", "from_observation=False"),
        ("Hopper", "(0.7, float", "(0.699, float"),
        ("Hopper", "(-0.2, 0.2)", "(-0.2, 0.199)"),
        ("Hopper", "(-100.0, 100.0)", "(-101.0, 100.0)"),
        ("Hopper", "-10, 10", "-20, 20"),
        ("Hopper", "self.is_healthy or self._terminate_when_unhealthy", "self.is_healthy"),
        ("Walker2d", "min_z < z < max_z", "min_z < z <= max_z"),
        ("Ant", "min_z <= state[2]", "min_z < state[2]"),
        ("Ant", 'self.get_body_com("torso")', "self.data.qpos"),
        ("Ant", "use_contact_forces=False", "use_contact_forces=True"),
    ],
)
def test_a_release_that_changes_a_rule_loses_the_fast_path(name, old, new, monkeypatch):
    install_release(monkeypatch, name, old, new)
    assert not takes_the_fast_path(name)


def test_a_rollout_follows_a_release_that_pays_nothing_for_the_step_of_a_fall(monkeypatch):
    install_release(monkeypatch, "Hopper", "self.is_healthy or self._terminate_when_unhealthy", "self.is_healthy")
    player = load_player("random", resolve_task("Hopper", {}, ROOT))
    ours, theirs = Shard(player, "Hopper"), Shard(player, "Hopper")
    (lane,), rewards, falls = theirs.reset([seed_sequence(0)]), [], 0
    for _ in range(100):
        _, reward, terminated, _, _ = lane.env.step(player.policy.act([None], [0], [lane.rng])[0])
        rewards.append(reward)
        if terminated:
            falls += 1
            lane.env.reset()
    assert falls > 0
    assert ours.advance(ours.reset([seed_sequence(0)]), 100).rewards[0].tolist() == rewards


def test_mujocos_timers_stand_still_only_during_a_rollout_and_a_users_clock_runs_on():
    shard = Shard(load_player("bundled", resolve_task("Swimmer", {}, ROOT)), "Swimmer")
    (lane,) = lanes = shard.reset([seed_sequence(0)])
    timer = lane.env.unwrapped.data.timer[mujoco.mjtTimer.mjTIMER_STEP]
    shard.advance(lanes, 3)
    assert (timer.number > 0, timer.duration, mujoco.get_mjcb_time()) == (True, 0, None)

    ticks = iter(range(10**6))
    mujoco.set_mjcb_time(clock := lambda: next(ticks))
    try:
        shard.advance(lanes, 3)
        assert timer.duration > 0
        assert mujoco.get_mjcb_time() is clock
    finally:
        mujoco.set_mjcb_time(None)
