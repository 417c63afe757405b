import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from pmt_ray import InputError
from tests.conftest import first_is_quick
from tests.live.test_tasks import warnings_of
from tests.live.things import Echo, assert_same_numbers, measure, random_state, rates
from tests.toy_envs import PaysItsAction

VECTOR, IMAGE = spaces.Box(3, 9, (3,)), spaces.Box(0, 255, (36, 40, 3), np.uint8)
PARTS = spaces.Dict(a=VECTOR, b=VECTOR)
BRIEF = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "learning_rate": 0.01, "seed": 0}


def vector_env(sees=VECTOR):
    return DummyVecEnv([lambda: Echo(copy.deepcopy(sees))])


def rewards_in_sb3s_loop(model, steps):
    env, state, paid = model.get_env(), None, []
    if normalised := model.get_vec_normalize_env():
        normalised.training = normalised.norm_reward = False
    observation, starts = env.reset(), np.ones(1, bool)
    for _ in range(steps):
        action, state = model.predict(observation, state, starts, deterministic=True)
        observation, reward, starts, _ = env.step(action)
        paid.append(float(reward[0]))
    return paid


def with_a_layer_more():
    model = PPO("MlpPolicy", vector_env(), **BRIEF)
    model.policy.mlp_extractor.policy_net.append(torch.nn.Sigmoid())
    return model


class Contrary(PPO):
    def predict(self, *arguments, **keywords):
        action, state = super().predict(*arguments, **keywords)
        return -action, state


MODELS = {
    "normalised": (VECTOR, lambda: PPO("MlpPolicy", VecNormalize(vector_env()), **BRIEF)),
    "stack over": (VECTOR, lambda: PPO("MlpPolicy", VecFrameStack(VecNormalize(vector_env()), 3), **BRIEF)),
    "stack under": (VECTOR, lambda: PPO("MlpPolicy", VecNormalize(VecFrameStack(vector_env(), 3)), **BRIEF)),
    "image": (IMAGE, lambda: A2C("CnnPolicy", vector_env(IMAGE), 1e-6, seed=0)),
    "stacked images": (IMAGE, lambda: A2C("CnnPolicy", VecFrameStack(vector_env(IMAGE), 2), 1e-6, seed=0)),
    "recurrent": (VECTOR, lambda: RecurrentPPO("MlpLstmPolicy", VecNormalize(vector_env()), **BRIEF)),
    "gSDE": (VECTOR, lambda: SAC("MlpPolicy", VecNormalize(vector_env()), use_sde=True, buffer_size=99, seed=0)),
    "dict": (PARTS, lambda: PPO("MultiInputPolicy", VecNormalize(vector_env(PARTS), norm_obs_keys=["b"]), **BRIEF)),
    "changed by hand": (VECTOR, with_a_layer_more),
    "own predict": (VECTOR, lambda: Contrary("MlpPolicy", VecNormalize(vector_env()), **BRIEF)),
}


@pytest.mark.parametrize("name", first_is_quick(MODELS))
def test_a_model_is_paid_what_it_is_paid_in_sb3s_own_loop(name):
    sees, make = MODELS[name]
    model = make().learn(32)
    run = measure(lambda: Echo(copy.deepcopy(sees)), model)
    expected = rewards_in_sb3s_loop(model, 20)
    assert np.ptp(expected) > 1e-4
    assert np.asarray(run.trace(0)) == pytest.approx(expected * 4, abs=np.ptp(expected) / 100)
    assert warnings_of(run) == ""


SAVED = {
    "PPO": lambda: PPO("MlpPolicy", VecNormalize(DummyVecEnv([lambda: gym.make("Pendulum-v1")])), **BRIEF),
    "DQN": lambda: DQN("MlpPolicy", "Acrobot-v1", buffer_size=99, exploration_final_eps=0.5, seed=0),
    "RecurrentPPO": lambda: RecurrentPPO("MlpLstmPolicy", "Pendulum-v1", **BRIEF),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", first_is_quick(SAVED))
def test_a_model_gives_the_numbers_of_its_zip(name, tmp_path):
    model = SAVED[name]().learn(32)
    model.save(tmp_path / "agent.zip")
    if normalised := model.get_vec_normalize_env():
        normalised.save(tmp_path / "vecnormalize.pkl")
    task, keys = model.get_env().get_attr("spec")[0].id, {"actions": ["greedy", "sampled"], "tau": 100}
    with np.printoptions(precision=0):
        live = measure(task, model, **keys)
    assert_same_numbers(live, measure(task, f"sb3:{tmp_path}/agent.zip", **keys))
    assert live.results["policy"].tolist() == [name, name]


@pytest.mark.slow
def test_a_model_of_frames_plays_an_atari_id_as_its_own_wrappers_would():
    from stable_baselines3.common.env_util import make_atari_env

    model = A2C("CnnPolicy", VecFrameStack(make_atari_env("PongNoFrameskip-v4"), 4), seed=0)
    run = measure("Pong", model, tau=3)
    assert (run.results["actions"].item(), warnings_of(run)) == ("sampled", "")


@pytest.mark.slow
def test_the_model_is_left_as_it_was():
    env = VecNormalize(VecFrameStack(vector_env(), 2))
    model = PPO("MlpPolicy", env, use_sde=True, **BRIEF).learn(32)
    model.policy.set_training_mode(True)
    model.policy.observation_space.seed(3)

    def state():
        network = model.policy
        weights = [(part.tolist(), part.requires_grad) for part in network.parameters()]
        layers = [(layer.training, len(layer._forward_hooks)) for layer in network.modules()]
        of_env = pickle.dumps((env.obs_rms, env.training, env.unwrapped.envs[0].age, network.observation_space))
        return weights, layers, network.action_dist.exploration_mat.tolist(), of_env, model.env, random_state()

    before = state()
    measure(lambda: Echo(copy.deepcopy(VECTOR)), model, actions="sampled")
    measure(Echo(spaces.Box(3, 9, (6,))), lambda observation: model.predict(observation)[0])
    assert state() == before


class Halves(VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        observation, *rest = self.venv.step_wait()
        return observation / 2, *rest


@pytest.mark.slow
def test_a_model_that_would_get_the_wrong_inputs_is_refused_or_warned_of(tmp_path):
    task = Echo(copy.deepcopy(VECTOR))
    PPO("MlpPolicy", VecNormalize(vector_env()), **BRIEF).learn(16).save(tmp_path / "agent.zip")
    with pytest.raises(InputError, match=r"PPO was trained under VecNormalize.*model\.set_env"):
        measure(task, PPO.load(tmp_path / "agent.zip"))
    with pytest.raises(InputError, match="PPO acts through a Halves"):
        measure(task, PPO("MlpPolicy", Halves(vector_env()), **BRIEF))
    model = PPO("MlpPolicy", gym.wrappers.NormalizeObservation(task), **BRIEF)
    with pytest.raises(InputError, match="PPO does not fit CartPole-v1"):
        measure("CartPole", model)
    assert "was trained under NormalizeObservation, which Echo lacks" in warnings_of(measure(task, model))
    assert "If it was trained under VecNormalize" in warnings_of(measure(task, model.policy))
    model.policy.action_net.bias.data[0] = np.nan
    with pytest.raises(InputError, match="PPO has NaN among its weights"):
        measure(task, model)


class TakesOne:
    """1 at every third step of an episode."""

    def predict(self, observation, state=None, deterministic=False):
        assert observation.shape == (1,)
        return int(deterministic and (state or 0) % 3 == 0), (state or 0) + 1


class TakesBatches:
    def predict(self, observations, state=None, episode_start=None, deterministic=False):
        age = np.zeros(len(observations), int) if episode_start[0] else state
        return (observations[:, 0] == 0) * (age % 3 == 0) * 1, age + 1


@pytest.mark.slow
def test_policies_are_swept_under_names_that_tell_them_apart():
    def random(observation):
        return torch.tensor(1)

    policies = [lambda observation: 0, lambda observation: 1, TakesOne(), TakesBatches(), random, "random"]
    results = measure(lambda: gym.wrappers.TimeLimit(PaysItsAction(), 4), policies).results
    assert results["policy"].tolist() == ["lambda #1", "lambda #2", "TakesOne", "TakesBatches", "random #1", "random"]
    assert results["reward_rate"].tolist()[:5] == [0, 1, 0.5, 0.5, 1]
    own = [{"env": PaysItsAction, "policy": policy} for policy in policies[:2]]
    assert rates(measure(own)) == [0, 1]


def test_a_function_may_sample_the_callers_action_space():
    env = PaysItsAction()
    env.action_space = spaces.Discrete(2, seed=0)
    run = measure(env, lambda observation: env.action_space.sample(), tau=200)
    assert rates(run) == [pytest.approx(0.5, abs=0.06)]
    assert "looks into" not in warnings_of(run)
    assert env.action_space.np_random.random() == np.random.default_rng(0).random()


def test_a_function_that_reads_the_callers_environment_is_warned_of():
    env = PaysItsAction()
    env.reset()
    assert "looks into an environment that it holds" in warnings_of(measure(env, lambda observation: env.steps % 2))


def counter():
    calls = []
    return lambda observation: calls.append(0) or int(len(calls) % 7 == 0)


class NoPair:
    def predict(self, observation):
        return 0


@pytest.mark.parametrize(
    ("policy", "keys", "message"),
    [
        (counter(), {}, "visits depend on each other.*the state which a method predict takes and returns"),
        (lambda observation: (0, None), {}, "returns a pair, as predict does"),
        (lambda: 0, {}, "lambda could not act on PaysItsAction: TypeError"),
        (lambda observation: np.nan, {}, "gave NaN in place of an action"),
        (lambda observation: 0, {"actions": "sampled"}, "takes no deterministic"),
        (NoPair(), {}, "predict must return a pair"),
        (PPO, {}, "PPO is a class"),
        (3.5, {}, "float is not a policy"),
    ],
)
def test_what_is_no_policy_is_refused(policy, keys, message):
    with pytest.raises(InputError, match=message):
        measure(PaysItsAction, policy, **keys)
