import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS
from scipy.stats import chisquare
from stable_baselines3 import DQN, PPO, TD3
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

import pmt_ray
from pmt_ray.agents.learners.reservoir import Reservoir
from pmt_ray.api import plan_study
from pmt_ray.kinds.table import load_study
from tests.cluster.rig import assert_same_results
from tests.kinds.learner.test_trials import stopped
from tests.kinds.learner.things import BANDITS, falling

SHORT = {"max_episode_steps": 20}
PENDULUMS = [{"env": "Pendulum", "kwargs": SHORT | {"g": g}} for g in (2, 10)]
POLES = [{"env": "CartPole", "kwargs": {"max_episode_steps": steps}} for steps in (12, 30)]
HOPPERS = [{"env": "Hopper", "kwargs": {"max_episode_steps": steps}} for steps in (12, 30)]
STUDY = {"kind": "learner", "tau": 25, "steps": 160, "checkpoints": 3, "seeds": 1, "switching": "cycle"}
SMALL = {"policy_kwargs": {"net_arch": [8]}}
ON = SMALL | {"n_steps": 16, "batch_size": 16}
OFF = SMALL | {"learning_starts": 20, "batch_size": 8, "train_freq": 4, "buffer_size": 50}
NOISE = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.ones(1))
FALLING = {"learning_rate": "python:tests.kinds.learner.things:falling"}


def weights_of(algorithm, policy):
    return algorithm.load(policy.removeprefix("sb3:")).policy.state_dict()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "env", "tau", "settings", "objects"),
    [
        (PPO, "CartPole-v1", "episode", {"n_steps": 64}, {}),
        (PPO, "Pendulum-v1", 320, ON | FALLING | {"use_sde": True}, {"learning_rate": falling}),
        (DQN, "CartPole-v1", "episode", OFF, {}),
        (TD3, "Pendulum-v1", 10**4, OFF | {"action_noise": f"python:{__name__}:NOISE"}, {"action_noise": NOISE}),
        (ARS, "CartPole-v1", "episode", FALLING | {"n_delta": 2}, {"learning_rate": falling}),
    ],
)
def test_on_one_task_a_trial_ends_with_a_plain_scripts_weights(
    algorithm, env, tau, settings, objects, measure, tmp_path
):
    keys = {"tasks": [env], "agents": {algorithm.__name__: settings}, "tau": tau, "steps": 300, "checkpoints": 7}
    (row,) = measure(STUDY | keys, tmp_path).results.itertuples()
    script = algorithm("MlpPolicy", gym.make(env), seed=row.learner_seed, **settings | objects)
    untrained = {name: weights.clone() for name, weights in script.policy.state_dict().items()}
    expected, ours = script.learn(300).policy.state_dict(), weights_of(algorithm, row.policy)
    assert all(torch.equal(ours[name], weights) for name, weights in expected.items())
    assert not all(torch.equal(ours[name], weights) for name, weights in untrained.items())


AGENTS = {
    "ppo": (HOPPERS, ON | {"n_envs": 2, "normalize": True, "n_epochs": 2}),
    "a2c": (POLES, SMALL),
    "trpo": (PENDULUMS, ON),
    "ppo_lstm": (POLES, ON | {"n_epochs": 1, "policy_kwargs": {"net_arch": [], "lstm_hidden_size": 4}}),
    "ppo_mask": (BANDITS, ON | {"n_epochs": 1}),
    "ars": (PENDULUMS, {"n_delta": 1}),
    "dqn": (POLES, OFF | {"replay": "reservoir", "n_envs": 2}),
    "qrdqn": (POLES, OFF | {"train_freq": [1, "episode"]}),
    "sac": (PENDULUMS, OFF | {"replay": "reservoir", "normalize": True}),
    "td3": (PENDULUMS, OFF | {"action_noise": 0.1}),
    "ddpg": (PENDULUMS, OFF),
    "tqc": (PENDULUMS, OFF),
    "crossq": (PENDULUMS, OFF),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_every_algorithm_goes_on_exactly_and_leaves_a_policy(name, measure, tmp_path):
    tasks, settings = AGENTS[name]
    study = STUDY | {"tasks": tasks, "agents": {name: settings}, "observe_task": True, "epsilon": 100}
    calm, run = measure(study, tmp_path / "calm"), measure(study, stopped(study, tmp_path / "run", reports=2))
    assert_same_results(calm.path, run.path)
    (row,) = run.results.itertuples()
    assert (row.diverged, row.tasks_visited, run.manifest["warnings"]) == (False, 2, [])
    keys = {"tau": 20, "pool": 4, "seeds": 1, "epsilon": 10, "observe_task": True, "quiet": True}
    assert pmt_ray.measure(tasks, row.policy, **keys).manifest["agents"][0]["warnings"] == []


@pytest.mark.slow
def test_the_kept_policy_earns_what_was_reported(measure, tmp_path):
    agents = {"ppo": ON | {"learning_rate": 0.03, "gamma": 0, "normalize": True, "n_envs": 2, "n_epochs": 4}}
    study = STUDY | {"tasks": BANDITS, "agents": agents, "tau": "episode", "steps": 600, "observe_task": [True, False]}
    for row, rate in zip(measure(study, tmp_path).results.itertuples(), (1, 0.5), strict=True):
        kept = pmt_ray.measure(BANDITS, row.policy, tau=5, observe_task=row.observe_task, seeds=1, quiet=True)
        assert row.reward_rate == kept.results["reward_rate"].item() == rate


@pytest.mark.slow
@pytest.mark.parametrize("observe_task", [False, True])
def test_it_learns_on_atari(observe_task, measure, tmp_path):
    games = [
        {"env": game, "kwargs": {"full_action_space": True, "max_num_frames_per_episode": 60}}
        for game in ("Pong", "Qbert")
    ]
    keys = {
        "agents": {"dqn": OFF | {"replay": "reservoir"}},
        "steps": 28,
        "checkpoints": 1,
        "observe_task": observe_task,
    }
    (row,) = measure(STUDY | keys | {"tasks": games, "tau": 7}, tmp_path).results.itertuples()
    assert (row.visits, row.actions, row.reward, row.cut_episodes) == (4, "sampled", "clipped", 0)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("ppo", ON), ("td3", OFF), ("sac", OFF)])
def test_divergence_is_a_result(name, settings, measure, tmp_path):
    agents = {name: settings | {"learning_rate": 1e30}}
    (row,) = measure(STUDY | {"tasks": PENDULUMS, "agents": agents}, tmp_path).results.itertuples()
    assert (row.diverged, 0 < row.diverged_at < 160, np.isnan(row.reward_rate)) == (True, True, True)


def test_parallel_environments_are_in_one_task_and_a_switch_is_a_truncation():
    agents = {"dqn": {"n_envs": 3, "learning_starts": 10**4}}
    keys = {"tasks": POLES, "agents": agents, "tau": 7, "steps": 630, "switching": "random", "observe_task": True}
    (cell,) = plan_study(load_study(STUDY | keys)).cells
    learner = cell.trial(cell.points[0], 0).new_life().learner
    learner.train(lambda: False)
    buffer = learner.model.replay_buffer
    tasks = buffer.observations[: buffer.pos, :, -1]
    assert len(tasks) == 212, "whole rounds of four steps"
    assert (tasks[:210].reshape(30, -1).std(axis=1) == 0).all()
    assert 0.2 < tasks.mean() < 0.8
    assert (tasks[210:] == tasks[209]).all(), "the last visit runs on"
    assert (buffer.next_observations[: buffer.pos, :, -1] == tasks).all()
    assert buffer.dones[6:203:7].all()
    assert buffer.timeouts[6:203:7].all(), "no pole falls within seven steps"
    assert len(set(buffer.observations[0, :, 0])) == 3


def test_parallel_environments_end_their_geometric_visits_together():
    keys = {"tasks": POLES, "agents": {"dqn": {"n_envs": 3, "learning_starts": 10**4}}, "tau": 7, "steps": 630}
    (cell,) = plan_study(load_study(STUDY | keys | {"visit_length": "geometric", "observe_task": True})).cells
    learner = cell.trial(cell.points[0], 0).new_life().learner
    learner.train(lambda: False)
    buffer = learner.model.replay_buffer
    tasks = buffer.observations[: buffer.pos, :, -1]
    assert (tasks == tasks[:, :1]).all()
    ends = np.flatnonzero(np.diff(tasks[:, 0]))
    assert buffer.dones[ends].all()
    assert len(set(np.diff(ends))) > 5


def test_switching_goes_on_through_a_last_round_that_runs_far_past_the_steps():
    keys = {"tasks": BANDITS, "agents": {"ppo": ON | {"n_steps": 64, "n_epochs": 1}}, "tau": 4, "steps": 8}
    (cell,) = plan_study(load_study(STUDY | keys | {"observe_task": True})).cells
    learner = cell.trial(cell.points[0], 0).new_life().learner
    learner.train(lambda: False)
    tasks = learner.model.rollout_buffer.observations[:, -1].tolist()
    assert tasks == ([0] * 4 + [1] * 6 + ([0] * 4 + [1] * 4) * 7)[:64]


def test_a_reservoir_holds_every_step_with_one_chance_and_is_fifo_until_it_is_full():
    def filled(buffer, steps):
        for step in np.arange(steps, dtype=np.float32)[:, None]:
            buffer.add(obs=step, next_obs=step + 1, action=step, reward=step, done=step * 0, infos=[{}])
        assert (buffer.observations[..., 0] == buffer.rewards).all()
        return buffer.rewards[: buffer.size(), 0].astype(int).tolist()

    made = 10, *[gym.spaces.Box(0, 99, (1,))] * 2
    assert filled(Reservoir(*made, seed=0), 10) == filled(ReplayBuffer(*made), 10)
    held = [filled(Reservoir(*made, seed=seed), 40) for seed in range(300)]
    assert {len(set(steps)) for steps in held} == {10}
    assert chisquare(np.bincount(np.ravel(held), minlength=40)).pvalue > 0.05


@pytest.mark.slow
def test_a_reservoir_that_never_fills_is_told(measure, tmp_path):
    agents = {"dqn": OFF | {"replay": "reservoir", "buffer_size": 1000}}
    run = measure(STUDY | {"tasks": POLES, "agents": agents, "steps": 30}, tmp_path)
    assert "does just what fifo does" in run.manifest["warnings"][0]
