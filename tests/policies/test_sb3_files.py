"""A user's own SB3 files: where their parts are found, what needs trust, and what is refused."""

import base64
import io
import json
import pickle
import shutil
import zipfile
from argparse import Namespace
from dataclasses import replace
from datetime import datetime
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from pmt_ray import InputError
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.scaling import scaling_pictures
from pmt_ray.policies.sb3_folders import ATARI_WRAPPER
from tests.conftest import agent_for
from tests.policies.checkpoints import act, new_model, rngs
from tests.twins import sb3_atari

pytestmark = pytest.mark.slow

SEEN = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)


class Sine(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, observations):
        return observations.sin()


class Scaled(gym.ObservationWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.factor = factor

    def observation(self, observation):
        return observation * np.float32(self.factor)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """Checkpoints at 64 and 128 steps, each with its own statistics."""
    folder, env = tmp_path_factory.mktemp("training"), VecNormalize(DummyVecEnv([lambda: gym.make("Pendulum-v1")]))
    model = new_model("ppo", "MlpPolicy", env, n_steps=64, n_epochs=1, learning_rate=lambda left: 1e-3 * left)
    model.learn(128, CheckpointCallback(64, folder, save_vecnormalize=True))
    return folder


def test_a_checkpoint_uses_its_own_statistics(training):
    agent = agent_for(f"sb3:{training}/rl_model_64_steps.zip", "Pendulum")
    statistics = pickle.loads((training / "rl_model_vecnormalize_64_steps.pkl").read_bytes())
    theirs = PPO.load(training / "rl_model_64_steps.zip").predict(statistics.normalize_obs(SEEN), deterministic=True)
    np.testing.assert_allclose(act(agent, SEEN), theirs[0], atol=1e-4)
    assert (agent.trained_steps, agent.warnings) == (64, ())


def test_a_zip_that_lost_its_statistics_gets_a_warning(training, tmp_path):
    (tmp_path / "alone.zip").write_bytes((training / "rl_model_64_steps.zip").read_bytes())
    (warning,) = agent_for(f"sb3:{tmp_path}", "Pendulum").warnings
    assert "trained under VecNormalize" in warning


def test_another_agents_statistics_in_the_same_folder_are_not_used_silently(training, tmp_path):
    (tmp_path / "vec_normalize.pkl").write_bytes((training / "rl_model_vecnormalize_64_steps.pkl").read_bytes())
    plain = new_model("ppo", "MlpPolicy", "Pendulum-v1", n_steps=64, n_epochs=1).learn(64)
    plain.save(tmp_path / "plain.zip")
    new_model("sac", "MlpPolicy", "Pendulum-v1").save(tmp_path / "unknown.zip")
    agent = agent_for(f"sb3:{tmp_path}/plain", "Pendulum")
    np.testing.assert_allclose(act(agent, SEEN), plain.predict(SEEN, deterministic=True)[0], atol=1e-4)
    assert "vec_normalize.pkl is not used" in agent.warnings[0]
    assert "may be another zip's" in agent_for(f"sb3:{tmp_path}/unknown", "Pendulum").warnings[0]


def test_a_lone_zip_from_the_old_ant_is_known_by_its_spaces(zoo_dir, tmp_path):
    for name in ("Ant-v3.zip", "Ant-v3/vecnormalize.pkl"):
        (tmp_path / name.removeprefix("Ant-v3/")).write_bytes((zoo_dir / "trpo/Ant-v3_1" / name).read_bytes())
    assert agent_for(f"sb3:{tmp_path}", "Ant").fingerprint == agent_for("zoo:trpo", "Ant", zoo_dir).fingerprint


def test_statistics_of_other_observations_are_refused(tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: gym.wrappers.TimeAwareObservation(gym.make("Pendulum-v1"), flatten=False)]))
    new_model("ppo", "MlpPolicy", "Pendulum-v1").save(tmp_path / "model.zip")
    env.save(tmp_path / "vecnormalize.pkl")
    with pytest.raises(InputError, match=r"vecnormalize\.pkl holds statistics for other observations"):
        agent_for(f"sb3:{tmp_path}", "Pendulum")


def folder_of(names, training, tmp_path):
    """Zips are the checkpoint at 64 steps. A name in capitals gets its statistics, and any other gets later ones."""
    for name in names.split():
        saved = f"vecnormalize_{64 if name.isupper() else 128}_steps.pkl"
        shutil.copy(training / f"rl_model_{'64_steps.zip' if '.zip' in name else saved}", tmp_path / name.lower())
    return f"sb3:{tmp_path / names.split()[0]}"


@pytest.mark.parametrize(
    "names",
    [
        "ppo.zip PPO_VECNORM.PKL",
        "ppo.zip STATS",
        "ppo_1.zip VEC_NORMALIZE-PPO-1.PICKLE ppo_10.zip ppo_10_vecnorm.pkl",
        "ppo.zip PPO.PKL sac.zip vecnormalize.pkl",
        "best_model.zip BEST_VECNORMALIZE.PKL model.zip model_vecnormalize.pkl",
        "model.zip VECNORMALIZE.PKL stats.pkl",
    ],
)
def test_statistics_are_found_under_other_names(training, tmp_path, names):
    agent = agent_for(folder_of(names, training, tmp_path), "Pendulum")
    right = agent_for(f"sb3:{training}/rl_model_64_steps.zip", "Pendulum")
    assert (agent.fingerprint, agent.warnings) == (right.fingerprint, ())


@pytest.mark.parametrize(
    "names",
    [
        "seed_1.zip seed_2_vecnorm.pkl",
        "ppo.zip stats.pkl sac.zip",
        "ppo.zip ppo_vecnorm.pkl ppo_stats.pkl",
        "best_model.zip final_vecnorm.pkl final.zip",
    ],
)
def test_statistics_in_doubt_are_refused_by_name(training, tmp_path, names):
    with pytest.raises(InputError, match=f"may need the VecNormalize statistics in .*{names.split()[1]}"):
        agent_for(folder_of(names, training, tmp_path), "Pendulum")


def test_an_off_policy_zip_beside_another_zips_statistics_runs_without_them(training, tmp_path):
    folder_of("ppo.zip ppo_vecnorm.pkl", training, tmp_path)
    (model := new_model("sac", "MlpPolicy", "Pendulum-v1")).save(tmp_path / "sac.zip")
    agent = agent_for(f"sb3:{tmp_path}/sac", "Pendulum")
    np.testing.assert_allclose(act(agent, SEEN), model.predict(SEEN, deterministic=True)[0], atol=1e-4)
    assert "beside another zip's statistics" in agent.warnings[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data": "{}", "parameters": ""}, "it holds data, parameters"),
        ({"run/model.zip": ""}, "it holds run/model.zip"),
        ({}, "it holds nothing"),
        ({"data": '{"policy_class": {}}', "policy.pth": None}, "its data has no policy_class"),
    ],
)
def test_a_zip_that_is_not_sb3s_is_named(training, tmp_path, files, cause):
    with zipfile.ZipFile(training / "rl_model_64_steps.zip") as real, zipfile.ZipFile(tmp_path / "a.zip", "w") as other:
        for name, content in files.items():
            other.writestr(name, real.read(name) if content is None else content)
    with pytest.raises(InputError, match=f"a.zip is not a Stable-Baselines3 model.*{cause}"):
        agent_for(f"sb3:{tmp_path}/a.zip", "Pendulum")


@pytest.mark.parametrize("wrapper", [ATARI_WRAPPER, f"{ATARI_WRAPPER}: {{noop_max: 3}}"])
def test_a_trusted_atari_agent_takes_four_frames_a_step(tmp_path, wrapper):
    RecurrentPPO("CnnLstmPolicy", sb3_atari("Breakout")[0], n_steps=8, batch_size=8).save(tmp_path / "model.zip")
    (tmp_path / "config.yml").write_text(f"env_wrapper: [{wrapper}]\nframe_stack: 4")
    agent = agent_for(f"sb3:{tmp_path}", "ALE/Breakout-v5", trust=True)
    env = agent.task.make()
    seen = env.reset(seed=0)[0]
    before = env.unwrapped.ale.getEpisodeFrameNumber()
    env.step(act(agent, [seen])[0])
    assert env.unwrapped.ale.getEpisodeFrameNumber() == before + 4


def test_ordinary_objects_in_a_zip_need_no_trust(tmp_path):
    model = new_model("dqn", "MlpPolicy", "CartPole-v1", learning_rate=partial(max, 1e-3))
    model.notes = {"folder": tmp_path, "began": datetime.now(), "seeds": range(3), "options": Namespace(fast=True)}
    model.save(tmp_path / "model.zip")
    assert agent_for(f"sb3:{tmp_path}", "CartPole").warnings == ()


def test_a_list_of_checkpoints_is_drawn_along_training(training, measure, tmp_path):
    policies = [f"sb3:{training}/rl_model_{steps}_steps.zip" for steps in (128, 64)]
    run = measure({"tasks": ["Pendulum"], "policy": policies, "tau": 10, "horizon": 50, "seeds": 1}, tmp_path)
    assert run.results["trained_steps"].tolist() == [128, 64]
    assert run.results["reward_rate"].is_unique
    (picture,) = (picture for picture in scaling_pictures(Overview([run])) if picture.name == "training")
    np.testing.assert_allclose(
        picture.figure.axes[0].lines[0].get_xydata(), run.results[["trained_steps", "t_ret"]][::-1]
    )
    unrelated = replace(run, results=run.results.assign(policy=["sb3:agents/ppo.zip", "sb3:agents/dqn.zip"]))
    assert "training" not in [picture.name for picture in scaling_pictures(Overview([unrelated]))]


@pytest.mark.parametrize(
    ("path", "env", "message"),
    [
        ("", "Pendulum", r"holds rl_model_128_steps\.zip, rl_model_64_steps\.zip\. Give the path of one"),
        ("nothing", "Pendulum", "nothing does not exist"),
        ("rl_model_vecnormalize_64_steps.pkl", "Pendulum", r"\.pkl cannot be read"),
        ("rl_model_64_steps", "CartPole", "takes 3 observations"),
    ],
)
def test_wrong_paths_and_tasks(training, path, env, message):
    with pytest.raises(InputError, match=message):
        agent_for(f"sb3:{training}/{path}", env)


@pytest.mark.parametrize("part", ["policy.pth", "observation_space", "lr_schedule", "policy_class"])
def test_a_zip_that_tries_to_run_code_is_refused_and_runs_none(training, tmp_path, part):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with zipfile.ZipFile(training / "rl_model_64_steps.zip") as real, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        data, weights = json.loads(real.read("data")), io.BytesIO()
        if part == "policy.pth":
            torch.save({"weight": MakesAFile()}, weights)
        else:
            data[part][":serialized:"] = base64.b64encode(pickle.dumps(MakesAFile())).decode()
        bad.writestr("data", json.dumps(data))
        bad.writestr("policy.pth", weights.getvalue() or real.read("policy.pth"))
    with pytest.raises(InputError, match=r"bad\.zip .*nothing.* was run"):
        agent_for(f"sb3:{tmp_path}/bad.zip", "Pendulum")
    assert not (tmp_path / "ran").exists()


def test_a_network_class_of_ones_own_needs_trust(tmp_path):
    model = new_model("sac", "MlpPolicy", "Pendulum-v1", policy_kwargs={"features_extractor_class": Sine})
    model.save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=r"features extractor Sine.*trust: true"):
        agent_for(f"sb3:{tmp_path}", "Pendulum")
    greedy, sampled = (agent_for(f"sb3:{tmp_path}", "Pendulum", actions=how, trust=True) for how in (None, "sampled"))
    np.testing.assert_allclose(act(greedy, SEEN), model.predict(SEEN, deterministic=True)[0], atol=1e-5)
    assert act(sampled, SEEN).tolist() == act(sampled, SEEN).tolist() != act(greedy, SEEN).tolist()


def test_with_trust_a_recurrent_agent_sees_its_wrappers_statistics_and_stack(tmp_path):
    normalised = VecNormalize(DummyVecEnv([lambda: Scaled(gym.make("Pendulum-v1"), 3)]), training=False)
    normalised.obs_rms.mean += 0.5
    theirs = VecFrameStack(normalised, 2)
    model = RecurrentPPO("MlpLstmPolicy", theirs, policy_kwargs={"lstm_hidden_size": 8, "ortho_init": False}, seed=0)
    model.save(tmp_path / "model.zip")
    normalised.save(tmp_path / "vecnormalize.pkl")
    (tmp_path / "config.yml").write_text(f"env_wrapper: [{__name__}.Scaled: {{factor: 3}}]\nframe_stack: 2")

    agent = agent_for(f"sb3:{tmp_path}", "Pendulum", trust=True)
    ours, memory, state = agent.task.make(), {}, None
    theirs.seed(0)
    their_view, our_view = theirs.reset(), ours.reset(seed=0)[0]
    for step in range(10):
        actions, state = model.predict(their_view, state, deterministic=True)
        np.testing.assert_allclose(agent.policy.act([our_view], [step], rngs(1), [memory]), actions, atol=1e-5)
        their_view, our_view = theirs.step(actions)[0], ours.step(actions[0])[0]
