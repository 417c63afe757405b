import math
from collections import defaultdict

import gymnasium as gym
import pandas as pd
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pmt_ray import InputError
from pmt_ray.sb3 import MixingCallback
from tests.live.things import SMALL, measure, random_state
from tests.toy_envs import Payout

ON_POLICY = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "seed": 0}
OFF_POLICY = {"learning_starts": 20, "buffer_size": 200, "batch_size": 8, "seed": 0}
LEARNERS = {
    "PPO": lambda env: PPO("MlpPolicy", env("Pendulum-v1"), use_sde=True, **ON_POLICY),
    "SAC": lambda env: SAC("MlpPolicy", env("Pendulum-v1"), use_sde=True, **OFF_POLICY),
    "DQN": lambda env: DQN("MlpPolicy", env("Acrobot-v1"), **OFF_POLICY),
    "RecurrentPPO": lambda env: RecurrentPPO("MlpLstmPolicy", env("Pendulum-v1"), use_sde=True, **ON_POLICY),
}


def curves_in(folder):
    events = EventAccumulator(str(folder)).Reload()
    found = {tag: {event.step: event.value for event in events.Scalars(tag)} for tag in events.Tags()["scalars"]}
    return defaultdict(dict, found)


def trained(model, folder, steps, callback):
    model.set_logger(configure(str(folder), ["tensorboard", "csv", "log"]))
    model.learn(steps, callback=callback, log_interval=1).logger.close()
    return curves_in(folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_training_is_the_same_to_the_bit(name, tmp_path):
    outcomes = []
    for measures in (False, True):
        model = LEARNERS[name](lambda env_id: VecNormalize(make_vec_env(env_id, 3, seed=0)))
        training = model.get_env().unwrapped.envs[0]
        tasks = [training, training.unwrapped.spec.id]
        callback = MixingCallback(tasks, every=50, actions="sampled", **SMALL) if measures else None
        curves = trained(model, tmp_path / str(measures), 144, callback)
        assert list(curves["mixing/t_ret"]) == [0, 51, 102] * measures
        theirs = {tag: curve for tag, curve in curves.items() if not tag.startswith(("mixing/", "time/fps"))}
        weights = {key: value.tolist() for key, value in model.policy.state_dict().items()}
        outcomes.append((weights, model.get_env().obs_rms.mean.tolist(), random_state(), theirs))
    assert outcomes[0] == outcomes[1]


@pytest.mark.slow
def test_curves_hold_what_measure_gives_at_their_steps(tmp_path):
    keys = SMALL | {"tau": [10, 20], "seeds": 2, "epsilon": 1.0}
    model = PPO("MlpPolicy", "Pendulum-v1", learning_rate=0.01, **ON_POLICY)
    first = measure("Pendulum", model, **keys).results
    curves = trained(model, tmp_path, 48, MixingCallback("Pendulum", every=20, **keys))
    for tau, rows in first.groupby("tau"):
        for name in ("t_ret", "t_ret_low", "t_ret_high", "reward_rate_low", "reward_rate_high"):
            logged = curves[f"mixing_tau_{tau}/{name}"].get(0, math.inf)  # An open end leaves a gap.
            assert logged == pytest.approx(rows[f"cell_{name}"].iloc[0])
        curve = curves[f"mixing_tau_{tau}/reward_rate"]
        assert (list(curve), len(set(curve.values()))) == ([0, 20, 40], 3)
        assert curve[0] == pytest.approx(rows["reward_rate"].mean())
    table = pd.read_csv(tmp_path / "progress.csv").dropna(subset="mixing_tau_10/t_ret")
    assert table["time/total_timesteps"].tolist() == [0, 20, 40]


@pytest.mark.slow
def test_the_order_and_the_lengths_of_visits_are_passed_on(tmp_path):
    tasks = [lambda mean=mean: Payout(mean) for mean in (1, 2, 3)]
    keys = SMALL | {"switching": "walk", "visit_length": ["fixed", "geometric"], "epsilon": 0.5}
    model = PPO("MlpPolicy", gym.wrappers.TimeLimit(Payout(), 9), **ON_POLICY)
    curves = trained(model, tmp_path, 16, MixingCallback(tasks, **keys))
    for row in measure(tasks, model, **keys).results.itertuples():
        assert curves[f"mixing_visit_length_{row.visit_length}/t_ret"] == {0: pytest.approx(row.cell_t_ret)}


@pytest.mark.slow
def test_a_rate_near_zero_or_a_failure_leaves_a_gap_and_training_goes_on(tmp_path, caplog):
    model = PPO("MlpPolicy", gym.wrappers.TimeLimit(Payout(), 9), **ON_POLICY)
    means = {0: 0.0, 10: 0.0, 20: torch.nan, 30: 2.0}
    keys = SMALL | {"epsilon": None}
    curves = trained(model, tmp_path, 32, MixingCallback(lambda: Payout(means[model.num_timesteps]), every=10, **keys))
    assert curves["mixing/reward_rate"] == {0: 0, 10: 0, 30: 2}
    assert curves["mixing/t_ret"] == {30: 1}
    assert sum("too near zero" in text for text in caplog.messages) == 1
    assert sum(text.startswith("At step 20: MixingCallback skips a measurement") for text in caplog.messages) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"every": 0}, "^every: 0 is not allowed"),
        ({"pol": 4}, "^pol: unknown key"),
        ({"policy": "random"}, "^policy: "),
    ],
)
def test_bad_keys_are_refused_at_once(keys, message):
    with pytest.raises(InputError, match=message):
        MixingCallback("CartPole", **keys)


def test_a_task_that_does_not_fit_is_refused_before_any_training():
    model = PPO("MlpPolicy", "CartPole-v1", **ON_POLICY)
    with pytest.raises(InputError, match="PPO does not fit Pendulum-v1"):
        model.learn(10**6, callback=MixingCallback("Pendulum", every=10**6))
    assert model.num_timesteps == 0
