import numpy as np
import pytest

from pmt_ray.envs.locomotion import Locomotion, is_locomotion
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import resolve_task
from tests.conftest import ROOT

LANES = 3


@pytest.mark.parametrize("as_given", [np.float32, np.float64, np.ndarray.tolist])
@pytest.mark.parametrize("name", PAPER_TASKS)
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
