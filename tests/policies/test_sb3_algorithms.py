"""Every algorithm's rebuilt actor against SB3's own, greedy and sampled, for vectors and for images."""

import shutil

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import chisquare, ks_2samp

from pmt_ray import InputError
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.cnn import onnx_forward, torch_forward
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_player
from tests.conftest import ROOT, agent_for
from tests.policies.checkpoints import act, new_model
from tests.twins import sb3_atari

pytestmark = pytest.mark.slow

CAMERA = "tests.toy_envs:Camera-v0"
MLPS = [
    *((algorithm, "MlpPolicy", "CartPole-v1", {}) for algorithm in ("ppo", "a2c", "trpo", "dqn", "qrdqn", "ars")),
    *((algorithm, "MlpPolicy", "Pendulum-v1", {}) for algorithm in ("ppo", "trpo", "sac", "td3", "ddpg", "tqc", "ars")),
    *((algorithm, "MlpPolicy", "Pendulum-v1", {"use_sde": True}) for algorithm in ("a2c", "sac", "tqc")),
    ("ppo", "MlpPolicy", "Pendulum-v1", {"use_sde": True, "policy_kwargs": {"squash_output": True, "use_expln": True}}),
    ("td3", "MlpPolicy", "Pendulum-v1", {"policy_kwargs": {"net_arch": []}}),
    ("ars", "LinearPolicy", "Pendulum-v1", {}),
    ("dqn", "MlpPolicy", "Taxi-v3", {}),
]
CNNS = [(algorithm, "CnnPolicy", CAMERA, {}) for algorithm in ("ppo", "trpo", "sac", "td3", "ddpg", "tqc")]


def observations_of(env, count):
    env.observation_space.seed(0)
    return np.array([env.observation_space.sample() for _ in range(count)])


def their_samples(model, observation, count):
    np.random.seed(0)
    if model.exploration_rate:  # One at a time, because SB3 draws once for a batch.
        return np.array([model.predict(observation)[0] for _ in range(count)])
    if model.use_sde:
        model.policy.reset_noise(count)
    return model.predict(np.array([observation] * count))[0]


def assert_same_distribution(ours, theirs):
    rounded = [np.round(samples.astype(float), 4) for samples in (ours, theirs)]
    assert ks_2samp(*rounded, method="asymp").pvalue.min() > 1e-3


@pytest.mark.parametrize(("algorithm", "policy", "env_id", "settings"), MLPS + CNNS, ids=str)
def test_actions_equal_predict_and_samples_have_its_distribution(tmp_path, algorithm, policy, env_id, settings):
    env = gym.make(env_id)
    model = new_model(algorithm, policy, env, **settings)
    model.save(tmp_path / "model")
    greedy, sampled = (agent_for(f"sb3:{tmp_path}/model", env_id, actions=how) for how in (None, "sampled"))
    seen = observations_of(env, 50)
    theirs = model.predict(seen, deterministic=True)[0]
    assert len(np.unique(theirs)) > 1
    np.testing.assert_allclose(act(greedy, seen), theirs, atol=1e-4)
    assert_same_distribution(act(sampled, [seen[0]] * 600), their_samples(model, seen[0], 600))


@pytest.fixture(scope="module")
def frames():
    env, rng = resolve_task("Breakout", {}, ROOT).make(), np.random.default_rng(0)
    env.reset(seed=0)
    real = [env.step(action)[0] for action in rng.integers(4, size=8)]
    return np.array([*real, *observations_of(env, 8)])


@pytest.fixture
def breakout(zoo_dir, tmp_path):
    """The zoo's real folder for an algorithm, with a model of the architecture that its config names."""

    def make(algorithm):
        folder = f"{algorithm}/BreakoutNoFrameskip-v4_1"
        (tmp_path / folder).mkdir(parents=True)
        shutil.copytree(zoo_dir / folder / "BreakoutNoFrameskip-v4", tmp_path / folder / "BreakoutNoFrameskip-v4")
        lean = {"optimize_memory_usage": True, "replay_buffer_kwargs": {"handle_timeout_termination": False}}
        model = new_model(algorithm, "CnnPolicy", sb3_atari("Breakout")[0], **(lean if "dqn" in algorithm else {}))
        model.save(tmp_path / folder / "BreakoutNoFrameskip-v4.zip")
        return model

    return make


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn", "qrdqn"])
def test_the_zoos_atari_networks_give_sb3s_values_and_sample_by_default(breakout, tmp_path, frames, algorithm):
    policy, images = breakout(algorithm).policy, torch.tensor(frames)
    agent = agent_for(f"zoo:{algorithm}", "Breakout", tmp_path)
    actor = agent.policy
    ours = actor.mlp.outputs(actor.mlp.hidden(actor.features(frames), []))
    with torch.no_grad():
        if "dqn" in algorithm:
            theirs = policy.q_net(images) if algorithm == "dqn" else policy.quantile_net(images).mean(axis=1)
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
            chances = 0.3 / 4 + 0.7 * (ours[0] == ours[0].max())
        else:
            theirs = policy.get_distribution(images).distribution.probs
            np.testing.assert_allclose(torch.tensor(ours).softmax(1), theirs, atol=1e-4)
            chances = theirs[0].double().numpy()
    assert (agent.actions, agent.warnings) == ("sampled", ())
    # One batch, so this also shows that each environment makes its own draw.
    counts = np.bincount(act(agent, [frames[0]] * 400), minlength=4)
    assert chisquare(counts, 400 * chances / chances.sum()).pvalue > 1e-3


def test_the_cnn_is_the_same_in_any_batch_in_a_worker_and_through_torch(breakout, tmp_path, frames):
    breakout("ppo")
    cnn = agent_for("zoo:ppo", "Breakout", tmp_path).policy.features
    features = cnn(frames)
    for size in (1, 2, 3, 7):
        np.testing.assert_array_equal(onnx_forward(cnn)(frames[:size]), features[:size])
    np.testing.assert_array_equal(cloudpickle.loads(cloudpickle.dumps(cnn))(frames), features)
    np.testing.assert_allclose(torch_forward(cnn)(frames), features, rtol=1e-4, atol=1e-4)


def test_an_atari_agent_runs_on_ray_with_its_settings_recorded(breakout, measure_on_ray, tmp_path):
    breakout("dqn")
    study = {"tasks": ["ALE/Breakout-v5"], "policy": "zoo:dqn", "zoo_dir": tmp_path, "tau": 500, "horizon": 2}
    study |= {"seeds": 1, "rate_from": "same", "epsilon": 0.1}
    run = measure_on_ray(study, tmp_path / "run")
    for table in (run.results, run.tasks):
        assert table.loc[0, ["reward", "sticky", "actions", "device"]].tolist() == ["clipped", 0.25, "sampled", "cpu"]
    assert 0 < run.tasks["episodes"].item() <= 8, "whole games, of five lives each"
    assert "trained without sticky actions" in run.manifest["agents"][0]["warnings"][0]
    with pytest.raises(InputError, match="cuda needs a GPU, and Ray has none"):
        measure_on_ray(study | {"device": "cuda"}, tmp_path / "run")


def test_an_atari_agent_does_not_fit_other_observations(breakout, tmp_path):
    breakout("ppo")
    with pytest.raises(InputError, match=r"takes images of shape \(4, 84, 84\), and the task gives shape \(128,\)"):
        load_player("zoo:ppo", resolve_task("Breakout", {"obs_type": "ram"}, ROOT), Loading(zoo_dir=tmp_path))
