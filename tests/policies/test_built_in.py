import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import kstest

from pmt_ray import InputError
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.policies.mlp import ACTIVATIONS, Mlp
from pmt_ray.policies.sampling import UniformPolicy
from pmt_ray.policies.sources import BUNDLED_DIR
from pmt_ray.rollout.evaluation import evaluate
from tests.conftest import agent_for, first_is_quick


@pytest.mark.parametrize("env", first_is_quick(PAPER_TASKS))
def test_bundled_clearly_beats_random(env):
    trained, chance = (evaluate(agent_for(source, env), episodes=6) for source in ("bundled", "random"))
    standard_error = math.hypot(trained.std_return, chance.std_return) / math.sqrt(6)
    assert trained.mean_return > chance.mean_return + max(100, 3 * standard_error)


def test_each_bundled_file_is_under_1_mb():
    sizes = [path.stat().st_size for path in BUNDLED_DIR.glob("*.safetensors")]
    assert len(sizes) == 5 + 7
    assert max(sizes) < 1e6


def test_bundled_refuses_other_tasks():
    with pytest.raises(InputError, match=r"no agent for CartPole-v1.*random"):
        agent_for("bundled", "CartPole")


def test_a_saved_policy_keeps_its_fingerprint_and_a_changed_one_does_not(tmp_path):
    policy = replace(agent_for("bundled", "Hopper").policy.mlp, time_limit=7)
    policy.save(tmp_path / "policy.safetensors", {})
    assert Mlp.load(tmp_path / "policy.safetensors").fingerprint == policy.fingerprint
    assert replace(policy, biases=[bias + 1 for bias in policy.biases]).fingerprint != policy.fingerprint


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_equal_torch(name):
    values = np.linspace(-5, 5, 41, dtype=np.float32)
    np.testing.assert_allclose(ACTIVATIONS[name](values), getattr(torch.nn, name)()(torch.tensor(values)), atol=1e-6)


def random_actions(space, count):
    return UniformPolicy(space).act([None] * count, [0] * count, [np.random.default_rng(seed) for seed in range(count)])


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Discrete(3, start=-1),
        gym.spaces.Box(-2, 3, (2, 2)),
        gym.spaces.Box(-np.inf, np.inf, (2,)),
        gym.spaces.Dict(a=gym.spaces.MultiDiscrete([2, 3]), b=gym.spaces.MultiBinary(2)),
    ],
)
def test_random_acts_in_any_space_and_repeats_from_its_seed(space):
    actions = random_actions(space, 30)
    assert all(space.contains(action) for action in actions)
    assert len(set(map(repr, actions))) >= 3
    assert repr(random_actions(space, 30)) == repr(actions)


def test_random_is_uniform():
    assert kstest(np.ravel(random_actions(gym.spaces.Box(-2, 3, (4,)), 5000)), "uniform", (-2, 5)).pvalue > 0.01
