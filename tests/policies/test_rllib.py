import base64
import io
import pickle
import re
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter, PrevActionsPrevRewards
from ray.rllib.connectors.env_to_module.observation_preprocessor import SingleAgentObservationPreprocessor
from ray.rllib.examples.envs.classes.multi_agent import MultiAgentCartPole

from pmt_ray.envs.tasks import resolve_task
from pmt_ray.errors import InputError
from pmt_ray.policies.actions import BadAction
from pmt_ray.policies.protocol import Loading
from pmt_ray.policies.sources import load_player
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

MODULE = "learner_group/learner/rl_module/default_policy"
PIPELINE = "env_runner/env_to_module_connector"
FILTER = f"{PIPELINE}/MeanStdFilter/state.pkl"
NEEDED = [
    f"{MODULE}/class_and_ctor_args.pkl",
    f"{MODULE}/module_state.pkl",
    f"{PIPELINE}/class_and_ctor_args.pkl",
    FILTER,
    "env_runner/module_to_env_connector/class_and_ctor_args.pkl",
    "env_runner/state.pkl",
]
LSTM = {"use_lstm": True, "lstm_cell_size": 8, "max_seq_len": 4}


class Doubled(SingleAgentObservationPreprocessor):
    def preprocess(self, observation, episode):
        return 2 * observation


@dataclass
class Touch:
    """Creates a file when it is unpickled."""

    marker: Path

    def __reduce__(self):
        return Path.touch, (self.marker,)


class Recorder(gym.Wrapper):
    """Notes what RLlib's env runner sees and does, before and after its connectors."""

    def reset(self, **options):
        self.observation, info = super().reset(**options)
        self.episodes = [*getattr(self, "episodes", []), []]
        return self.observation, info

    def step(self, action):
        self.episodes[-1].append((self.observation, action))
        self.observation, *rest = super().step(action)
        return self.observation, *rest


@dataclass
class Trained:
    env_id: str
    path: Path
    episodes: list  # RLlib's own greedy ones, as pairs of observation and action


def ppo(env, connectors=list, **model):
    return (
        PPOConfig()
        .environment(env)
        .env_runners(num_env_runners=0, env_to_module_connector=lambda env, spaces, device: connectors())
        .training(train_batch_size_per_learner=64, minibatch_size=64, num_epochs=1)
        .rl_module(model_config={"fcnet_hiddens": [8], **model})
        .debugging(seed=0)
    )


@pytest.fixture(scope="module")
def build(run_study, tmp_path_factory):
    algorithms = []

    def build(config):
        algorithms.append(config.build_algo())
        return algorithms[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path_factory.mktemp("results")))
        yield build
    for algorithm in algorithms:
        algorithm.stop()


@pytest.fixture(scope="module")
def train(build, tmp_path_factory):
    def train(env_id, connectors, **model):
        algorithm = build(ppo(env_id, connectors, **model).environment(env_config={"max_episode_steps": 100}))
        algorithm.train()
        path = Path(algorithm.save_to_path(tmp_path_factory.mktemp("trial") / "checkpoint_000000"))
        runner = algorithm.env_runner
        for connector in runner._env_to_module[MeanStdFilter]:
            connector._update_stats = False
        envs = runner.env.unwrapped.envs
        envs[0] = Recorder(envs[0])
        runner.sample(num_episodes=2, explore=False)
        return Trained(env_id, path, [episode for episode in envs[0].episodes if episode][:2])

    return train


@pytest.fixture(scope="module")
def pendulum(train):
    return train("Pendulum-v1", MeanStdFilter)


@pytest.fixture(scope="module")
def recurrent(train):
    return train("Pendulum-v1", MeanStdFilter, **LSTM)


@pytest.fixture(scope="module")
def discrete_with_past_actions(train):
    def connectors():
        return [PrevActionsPrevRewards(n_prev_actions=40, n_prev_rewards=0), FlattenObservations(), MeanStdFilter()]

    return train("MountainCar-v0", connectors)


@pytest.fixture
def copied(pendulum, tmp_path):
    return shutil.copytree(pendulum.path, tmp_path / "copy")


def load(path, env_id="Pendulum-v1", **loading):
    return load_player(f"rllib:{path}", resolve_task(env_id, {}, ROOT), Loading(**loading))


def replay(policy, episodes, seeds=(0, 1)):
    """The policy's actions for the episodes' observations, in one batch, with a row for each episode."""
    rngs, memories = [np.random.default_rng(seed) for seed in seeds], [{} for _ in episodes]
    actions = [
        policy.act([observation for observation, _ in pairs], [step] * len(pairs), rngs, memories)
        for step, pairs in enumerate(zip(*episodes, strict=False))
    ]
    return np.swapaxes(actions, 0, 1)


def assert_acts_as_rllib(policy, trained):
    expected = np.array([[action for _, action in episode] for episode in trained.episodes])
    assert len(np.unique(expected)) > 1
    np.testing.assert_allclose(replay(policy, trained.episodes), expected, atol=1e-5)


def rewrite(path, change):
    content = pickle.loads(path.read_bytes())
    change(content)
    path.write_bytes(pickle.dumps(content))


def set_filter_mean(checkpoint, mean):
    packed = io.BytesIO()
    np.save(packed, mean)
    text = base64.b64encode(zlib.compress(packed.getvalue())).decode()
    rewrite(checkpoint / FILTER, lambda state: state[None]["running_stats"][0].update(mean_array=text))


@pytest.mark.parametrize("name", ["pendulum", "recurrent", "discrete_with_past_actions"])
def test_actions_equal_rllibs_own_after_travelling(name, request):
    trained = request.getfixturevalue(name)
    agent = load(trained.path, trained.env_id)
    assert (agent.actions, agent.trained_steps) == ("greedy", 64)
    assert_acts_as_rllib(cloudpickle.loads(cloudpickle.dumps(agent.policy)), trained)


@pytest.mark.parametrize("home", ["common", "env_to_module"])
def test_a_flattener_loads_from_where_any_release_keeps_it(home, discrete_with_past_actions, tmp_path):
    path = shutil.copytree(discrete_with_past_actions.path, tmp_path / "copy")
    recipe = path / PIPELINE / "class_and_ctor_args.pkl"
    # This protocol writes a name without its length.
    content = pickle.dumps(pickle.loads(recipe.read_bytes()), protocol=3)
    moved, count = re.subn(rb"\w+(?=\.flatten_observations\n)", home.encode(), content)
    recipe.write_bytes(moved)
    assert count == 1
    assert_acts_as_rllib(load(path, discrete_with_past_actions.env_id).policy, discrete_with_past_actions)


def test_sampled_actions_come_from_each_environments_own_generator(recurrent):
    agent, episode = load(recurrent.path, actions="sampled"), recurrent.episodes[0][:20]
    before = torch.get_rng_state()
    together = replay(agent.policy, [episode, episode], seeds=(1, 2))
    assert agent.actions == "sampled"
    assert torch.equal(torch.get_rng_state(), before)
    assert not np.allclose(together[0], together[1])
    assert 1 < np.abs(together).max() <= 2
    np.testing.assert_allclose(replay(agent.policy, [episode], seeds=(2,))[0], together[1], atol=1e-5)


def test_sampled_actions_spread_around_the_greedy_one_as_the_network_says(pendulum, copied):
    def narrow(weights):
        weights["pi.net.mlp.0.weight"][:] = 0
        weights["pi.net.mlp.0.bias"][:] = 0.25, np.log(0.1)

    rewrite(copied / MODULE / "module_state.pkl", narrow)
    actions = replay(load(copied, actions="sampled").policy, pendulum.episodes)
    assert (actions.mean(), actions.std()) == pytest.approx((0.5, 0.2), abs=0.04)  # Pendulum's bounds double both.


def test_a_module_that_explores_by_itself_uses_each_environments_generator(build, tmp_path):
    config = DQNConfig().environment("CartPole-v1").rl_module(model_config={"fcnet_hiddens": [8]}).debugging(seed=0)
    build(config).save_to_path(tmp_path)
    policy, episode = load(tmp_path, "CartPole-v1", actions="sampled").policy, [(np.ones(4), None)] * 20
    together = replay(policy, [episode, episode], seeds=(1, 2))
    assert not np.array_equal(together[0], together[1])
    np.testing.assert_array_equal(replay(policy, [episode], seeds=(2,))[0], together[1])
    with pytest.raises(BadAction, match="gave NaN"):  # The largest of its values would still be an action.
        replay(policy, [[(np.full(4, np.nan), None)] * 20], seeds=(1,))


def test_nan_in_an_observation_gives_no_action(pendulum):
    with pytest.raises(BadAction, match="gave NaN"):
        replay(load(pendulum.path).policy, [[(np.full(3, np.nan), None)]], seeds=(0,))


def test_memory_does_not_grow_along_an_episode(recurrent):
    policy, memory, sizes = load(recurrent.path).policy, {}, []
    for step, (observation, _) in enumerate(recurrent.episodes[0]):
        policy.act([observation], [step], [np.random.default_rng(0)], [memory])
        sizes.append(len(pickle.dumps(memory)))
    assert max(sizes[70:]) < 1.05 * max(sizes[:70])


def test_fingerprint_follows_weights_filter_and_sampling(pendulum, copied):
    seen = [load(copied).policy.fingerprint, load(copied, actions="sampled").policy.fingerprint]
    assert seen[0] == load(pendulum.path, actions="greedy", trust=True).policy.fingerprint
    rewrite(copied / MODULE / "module_state.pkl", lambda weights: weights["pi.net.mlp.0.bias"].fill(1))
    seen.append(load(copied).policy.fingerprint)
    set_filter_mean(copied, np.ones(3))
    seen.append(load(copied).policy.fingerprint)
    assert len(set(seen)) == 4


def test_another_process_gets_the_same_fingerprint_without_starting_ray(pendulum):
    script = (
        "import sys, pathlib, ray; from pmt_ray.envs.tasks import resolve_task; from pmt_ray.policies import rllib;"
        "path = pathlib.Path(sys.argv[1]); task = resolve_task('Pendulum-v1', {}, path);"
        "print(rllib.load_rllib_player('it', path, task, rllib.Loading()).policy.fingerprint, ray.is_initialized())"
    )
    done = subprocess.run([sys.executable, "-c", script, pendulum.path], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == [load(pendulum.path).policy.fingerprint, "False"], done.stderr


def test_pipelines_are_found_when_the_driver_had_no_env_runner(pendulum, copied):
    for pipeline in (copied / "env_runner").glob("*_connector"):
        pipeline.rename(copied / pipeline.name)
    shutil.rmtree(copied / "env_runner")
    assert_acts_as_rllib(load(copied).policy, pendulum)


@pytest.mark.parametrize("name", NEEDED)
def test_a_pickle_that_would_run_code_is_refused_and_runs_none(name, copied, tmp_path):
    (copied / name).write_bytes(pickle.dumps(Touch(tmp_path / "marker")))
    with pytest.raises(InputError, match=rf"{name} names pathlib\.Path\.touch.*trust: true.*--trust"):
        load(copied)
    assert not (tmp_path / "marker").exists()


def test_a_pickle_inside_the_filters_arrays_is_refused_and_runs_none(copied, tmp_path):
    set_filter_mean(copied, np.array([Touch(tmp_path / "marker")]))
    with pytest.raises(InputError, match=f"{FILTER} cannot be read"):
        load(copied)
    assert not (tmp_path / "marker").exists()


def test_other_files_are_not_read(pendulum, copied, tmp_path):
    for path in set(copied.rglob("*.pkl")) - {copied / name for name in NEEDED}:
        path.write_bytes(pickle.dumps(Touch(tmp_path / "marker")))
    assert load(copied, trust=True).fingerprint == load(pendulum.path).fingerprint
    assert not (tmp_path / "marker").exists()


def test_a_connector_of_ones_own_needs_trust(train):
    trained = train("Pendulum-v1", Doubled)
    with pytest.raises(InputError, match=r"class_and_ctor_args\.pkl names \S*test_rllib\.Doubled.*--trust"):
        load(trained.path)
    assert_acts_as_rllib(load(trained.path, trust=True).policy, trained)


@pytest.mark.parametrize("name", NEEDED)
def test_a_truncated_or_missing_file_is_named(name, copied):
    (copied / name).write_bytes((copied / name).read_bytes()[:-10])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        load(copied)
    (copied / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        load(copied)


def test_missing_weights_are_not_left_random(recurrent, tmp_path):
    copy = shutil.copytree(recurrent.path, tmp_path / "copy")
    rewrite(copy / MODULE / "module_state.pkl", lambda weights: weights.pop("pi.net.mlp.0.bias"))
    with pytest.raises(InputError, match=r"module_state\.pkl cannot be read.*pi\.net"):
        load(copy)


def test_a_wrong_folder_points_to_the_right_one(pendulum, tmp_path):
    for path, message in [
        (tmp_path / "nowhere", "There is no folder"),
        (tmp_path, "not an RLlib checkpoint.*save_to_path"),
        (pendulum.path.parent, f"such as {pendulum.path}"),
        (pendulum.path / MODULE, f"the whole checkpoint, {pendulum.path},"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path)


def test_spaces_must_fit(pendulum, discrete_with_past_actions):
    with pytest.raises(InputError, match="does not fit CartPole-v1: it observes"):
        load(pendulum.path, "CartPole-v1")
    with pytest.raises(InputError, match=r"it acts in Discrete\(3\)"):
        load(discrete_with_past_actions.path, "MountainCarContinuous-v0")


def old_stack():
    config = PPOConfig().api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    return config.environment("CartPole-v1").env_runners(num_env_runners=0).training(model={"fcnet_hiddens": [8]})


def multi_agent():
    config = ppo(MultiAgentCartPole).environment(env_config={"num_agents": 2})
    return config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (old_stack, "old API stack"),
        (multi_agent, "is a multi-agent"),
        (lambda: ppo("CartPole-v1", lambda: [PrevActionsPrevRewards(), FlattenObservations()]), "needs previous rew"),
        (lambda: ppo("CartPole-v1", MeanStdFilter), "has seen no observations"),
    ],
)
def test_checkpoints_that_cannot_act_here_are_refused(config, message, build, tmp_path):
    build(config()).save(str(tmp_path))
    with pytest.raises(InputError, match=message):
        load(tmp_path, "CartPole-v1")
