import os
import pickle
import random
import subprocess
import sys
from dataclasses import replace

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import DEFAULT_MODULE_ID

from pmt_ray.agents.learners.protocol import Diverged
from pmt_ray.agents.learners.rllib import RllibPpo
from pmt_ray.agents.reinforce.ppo import TidyPPO
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.errors import InputError
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_player
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

BATCH = 48
SMALL = {"train_batch_size_per_learner": BATCH, "minibatch_size": 16, "num_epochs": 2, "lr": 0.01}
NETWORK = {"fcnet_hiddens": [8]}
LSTM = NETWORK | {"use_lstm": True, "lstm_cell_size": 4, "max_seq_len": 4}


class Watched(gym.Wrapper):
    def __init__(self, env, on_step=None):
        super().__init__(env)
        self.on_step, self.seeds, self.steps = on_step, [], 0

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        if self.on_step:
            self.on_step()
        return super().step(action)


class OneStep(gym.Env):
    """Pays 1 for the action 1, and the episode is over."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, truncates):
        self.truncates = truncates

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, action, not self.truncates, self.truncates, {}


def make(envs, rounds=2, seed=0, **settings):
    settings = SMALL | {"n_envs": len(envs), "model_config": NETWORK} | settings
    return RllibPpo().make(envs, rounds * settings["train_batch_size_per_learner"], seed, settings)


def trained(*arguments, **settings):
    learner = make(*arguments, **settings)
    learner.train(lambda: False)
    return learner


def carts(count=1):
    return [Watched(gym.make("CartPole-v1")) for _ in range(count)]


def module_of(learner):
    return learner.rllib_learner.module[DEFAULT_MODULE_ID]


def weights(learner):
    return np.concatenate([values.ravel() for values in module_of(learner).get_state().values()])


def random_states():
    return random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()


def actions_of(player):
    space = player.task.observation_space
    space.seed(0)
    rngs, memories = [np.random.default_rng(row) for row in range(16)], [{} for _ in range(16)]
    return [player.policy.act([space.sample() for _ in rngs], [step] * 16, rngs, memories) for step in range(3)]


def check_files(learner, task, folder):
    for path, content in learner.files().items():
        assert b"gymnasium.envs" not in content
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    frozen = pickle.loads(pickle.dumps(learner.frozen()))
    for actions in (None, "sampled"):
        loading = Loading(actions=actions)
        ours, loaded = frozen(task, loading), load_player(RllibPpo().source_of(str(folder)), task, loading)
        assert (ours.actions, ours.policy.draws_by_itself) == (actions or "greedy", False)
        assert ours.trained_steps == loaded.trained_steps == 2 * BATCH
        np.testing.assert_equal(actions_of(ours), actions_of(loaded))


def test_envs_keep_in_lockstep_and_are_seeded_once():
    envs, gaps = carts(3), []
    learner = make(envs, rounds=4, gamma=0.9)
    assert not any(env.seeds or env.steps for env in envs)
    envs[-1].on_step = lambda: gaps.append(np.ptp([env.steps for env in envs]))
    learner.train(lambda: True)
    assert [env.steps for env in envs] == [16] * 3
    learner.train(lambda: False)
    learner.train(lambda: False)
    assert gaps == [0] * 64
    assert len({env.seeds[0] for env in envs} - {None}) == 3
    assert {seed for env in envs for seed in env.seeds[1:]} == {None}
    assert (learner.horizons.discount_horizon, learner.horizons.rollout_steps) == (pytest.approx(10), 16)


def test_the_seed_decides_the_weights():
    first, again, other = (weights(trained(carts(2), seed=seed)) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.usefixtures("run_study")  # RLlib's Algorithm needs a Ray.
@pytest.mark.parametrize("network", [NETWORK, LSTM | {"vf_share_layers": True}])
def test_it_trains_as_rllibs_own_algorithm_does(network):
    """Within one episode, since RLlib's runner draws an action for each reset too.

    That runner never updates its copy of a separate critic, whose recurrent states then differ from ours.
    """
    settings = SMALL | {"entropy_coeff": [[0, 0.1], [200, 0.0]], "lambda_": 0.9}
    env = Watched(gym.make("Pendulum-v1"))
    learner = make([env], rounds=3, model_config=network, **settings)
    start = {key: values.copy() for key, values in module_of(learner).get_state().items()}
    states = np.random.get_state(), torch.get_rng_state()
    learner.train(lambda: False)

    config = PPOConfig().environment("Pendulum-v1").env_runners(num_env_runners=0).rl_module(model_config=network)
    algorithm = TidyPPO(config.training(**settings).debugging(log_sys_usage=False))
    algorithm.env_runner._seed = env.seeds[0]
    algorithm.set_state({"learner_group": {"learner": {"rl_module": {DEFAULT_MODULE_ID: start}}}})
    np.random.set_state(states[0])
    torch.set_rng_state(states[1])
    for _ in range(3):
        algorithm.train()
    theirs = algorithm.learner_group._learner.module[DEFAULT_MODULE_ID].get_state()
    np.testing.assert_equal(module_of(learner).get_state(), theirs)


@pytest.mark.parametrize(("truncates", "value"), [(False, 1), (True, 2)])
def test_it_learns_and_bootstraps_only_a_truncation(truncates, value):
    learner = trained([OneStep(truncates), OneStep(truncates)], rounds=16, gamma=0.5, lr=0.02)
    assert module_of(learner).compute_values({"obs": torch.ones(1, 1)}).item() == pytest.approx(value, abs=0.25)


@pytest.mark.parametrize("error", [InputError("ours"), Diverged("ours")])
def test_an_environments_exception_comes_out_as_it_is(error):
    def fail():
        raise error

    env = Watched(gym.make("CartPole-v1"), fail)
    with pytest.raises(type(error)) as caught:
        trained([env])
    assert caught.value is error
    assert env.steps == 1


@pytest.mark.parametrize(("reward", "lr"), [(np.nan, 0.01), (1.0, 1e37)])
@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_divergence_is_told(name, reward, lr):
    with pytest.raises(Diverged):
        trained([TransformReward(gym.make(name), lambda _: reward)], lr=lr)


def test_freezing_in_mid_round_leaves_no_mark(tmp_path):
    (env,), kept = carts(), []

    def freeze():
        if env.steps % 20 == 0:
            before = random_states()
            kept.append(learner.frozen())
            assert random_states() == before

    env.on_step, learner = freeze, make([env])
    learner.train(lambda: False)
    assert np.array_equal(weights(learner), weights(trained(carts())))
    task = resolve_task("CartPole-v1", {}, tmp_path)
    policies = [frozen(task, Loading()).policy for frozen in kept]
    assert [policy.fingerprint == policies[0].fingerprint for policy in policies] == [True, True, False, False]
    np.testing.assert_equal(policies[0].module.get_state(), module_of(make(carts())).get_state())


@pytest.mark.parametrize(
    ("name", "network"),
    [("CartPole-v1", LSTM), ("Pendulum-v1", NETWORK), ("FrozenLake-v1", NETWORK), ("Blackjack-v1", NETWORK)],
)
def test_its_files_load_without_trust_and_act_as_it_does(tmp_path, name, network):
    task = resolve_task(name, {}, tmp_path)
    learner = trained([task.make(), task.make()], model_config=network)
    check_files(learner, task, tmp_path)


@pytest.mark.parametrize(
    ("space", "network"),
    [
        (spaces.Dict(place=spaces.Box(0, 1, (2,)), task=spaces.Discrete(3)), NETWORK),
        (spaces.Box(0, 255, (4,), np.uint8), NETWORK),
        (spaces.Box(0, 1, (2, 3), np.float64), NETWORK),
        (spaces.Box(0, 255, (6, 6, 3), np.uint8), {"conv_filters": [[2, 3, 2]]}),
        (spaces.Box(0, 1, (2, 6, 6)), {"conv_filters": [[2, 3, 2]]}),
    ],
)
def test_other_observations(tmp_path, space, network):
    env = TransformObservation(gym.make("CartPole-v1"), lambda _: space.sample(), space)
    task = replace(resolve_task("CartPole-v1", {}, tmp_path), observation_space=space)
    check_files(trained([env], model_config=network), task, tmp_path)


@pytest.mark.parametrize("network", [NETWORK, LSTM])
def test_a_pickled_copy_goes_on_exactly(network):
    schedules = {"lr": [[0, 0.03], [300, 0.001]], "entropy_coeff": [[0, 0.1], [300, 0.0]]}
    envs = carts(2)
    learner = envs[0].owner = make(envs, rounds=4, model_config=network, **schedules)
    learner.train(lambda: envs[0].steps == BATCH)
    saved, for_numpy, for_torch = cloudpickle.dumps(envs), np.random.get_state(), torch.get_rng_state()
    learner.train(lambda: False)

    copies = pickle.loads(saved)
    np.random.set_state(for_numpy)
    torch.set_rng_state(for_torch)
    copies[0].owner.train(lambda: False)
    assert np.array_equal(weights(copies[0].owner), weights(learner))
    assert [(env.steps, env.seeds) for env in copies] == [(env.steps, env.seeds) for env in envs]


def test_it_starts_no_ray_and_leaves_no_files_or_noise(tmp_path):
    script = f"""
import gymnasium, ray
from pmt_ray.agents.learners.rllib import RllibPpo
learner = RllibPpo().make([gymnasium.make("CartPole-v1")], 1, 0, {SMALL})
learner.train(lambda: False)
learner.frozen(), learner.files()
assert not ray.is_initialized()
"""
    variables = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"seed": 1}, "the study's seeds"),
        ({"env": "Ant"}, "the study's tasks"),
        ({"num_env_runners": 2}, "one process"),
        ({"num_gpus_per_learner": 1}, "one process"),
        ({"evaluation_interval": 1}, "the study does the evaluating"),
        ({"batch_mode": "complete_episodes"}, "takes only n_envs"),
        ({"train_batch_size": 100}, "Use train_batch_size_per_learner"),
        ({"lr": "fast"}, "lr: 'fast' is not a finite number"),
        ({"lr": [0.1, 0.2]}, "a schedule"),
        ({"n_envs": 3}, "a multiple of n_envs"),
        ({"train_batch_size_per_learner": 64}, "minibatch_size"),
        ({"model_config": {"fcnet_hidden": [8]}}, "Did you mean 'fcnet_hiddens'"),
        ({"model_config": {"lstm_cell_size": 8}}, "Add use_lstm"),
        ({"model_config": LSTM | {"lstm_use_prev_action": True}}, "ignores lstm_use_prev_action"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        RllibPpo().count_envs(settings)


def test_a_network_must_fit_the_spaces():
    with pytest.raises(ValueError, match="conv_filters has no effect"):
        make(carts(), model_config={"conv_filters": [[2, 3, 2]]})
    with pytest.raises(ValueError, match=r"(?s)bent.*Correct model_config"):
        make(carts(), model_config={"fcnet_activation": "bent"})
    env = OneStep(False)
    env.action_space = spaces.Discrete(2, start=-1)
    with pytest.raises(ValueError, match="counts from 0"):
        make([env])


def test_in_a_study(measure, tmp_path):
    agent = SMALL | {"algorithm": "rllib:ppo", "n_envs": 2, "gamma": 0.9, "model_config": NETWORK}
    tasks = [{"env": "Pendulum", "kwargs": {"g": g, "max_episode_steps": 10}} for g in (2, 10)]
    keys = {"tau": 25, "switching": "cycle", "steps": 4 * BATCH, "checkpoints": 2, "evaluation_steps": 20, "seeds": 1}
    run = measure({"kind": "learner", "tasks": tasks, "agents": {"x": agent}, **keys}, tmp_path / "run")
    (row,) = run.results.itertuples()
    assert (row.diverged, row.tasks_visited, row.visits, row.rollout_steps) == (False, 2, 4, BATCH / 2)
    assert np.isfinite([row.reward_rate, row.forgetting]).all()
    assert load_player(row.policy, resolve_task("Pendulum", {}, tmp_path)).trained_steps == 4 * BATCH
