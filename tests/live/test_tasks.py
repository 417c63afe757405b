import socket
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor

from pmt_ray import InputError
from tests import rule_breakers
from tests.conftest import first_is_quick
from tests.live.things import assert_same_numbers, measure, rates
from tests.toy_envs import Payout


def warnings_of(run):
    return " ".join(text for agent in run.manifest["agents"] for text in agent["warnings"])


@pytest.mark.slow
def test_a_function_and_an_instance_give_the_numbers_of_their_id():
    named = measure(["Pendulum-v1", {"env": "Pendulum-v1", "kwargs": {"g": 2}, "reward_scale": 3}], "random")
    make = partial(gym.make, "Pendulum-v1")
    live = measure([make(), {"env": make, "kwargs": {"g": 2}, "reward_scale": 3, "name": "Moon"}], "random")
    assert_same_numbers(live, named)
    assert live.tasks[["task", "time_limit"]].to_numpy().tolist() == [["Pendulum-v1", 200], ["Moon", 200]]
    assert warnings_of(live) == ""


@pytest.mark.slow
def test_closures_and_namesakes_stay_apart():
    def paying(mean):
        return lambda: Payout(mean)

    again, cart_pole = paying(3), gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 7)
    run = measure([paying(1), paying(2), again, again, Payout(5), Payout(6), cart_pole, "CartPole-v1"], "random")
    assert rates(run) == [1, 2, 3, 3, 5, 6, 7, 1]
    assert run.tasks["task"].tolist() == [
        *("lambda #1", "lambda #2", "lambda #3", "lambda #3 #2"),
        *("Payout #1", "Payout #2", "CartPole-v1 #1", "CartPole-v1"),
    ]
    included = measure(paying(1), "random", include=[{"tasks": [paying(2)]}]).results
    assert included[["tasks", "reward_rate"]].to_numpy().tolist() == [["lambda #1", 1], ["lambda #2", 2]]


@pytest.mark.parametrize(
    "through", first_is_quick([lambda env: env, lambda env: lambda: env, lambda env: lambda: gym.Wrapper(env)])
)
def test_the_callers_instance_goes_on_as_if_nothing_had_happened(through, tmp_path):
    env, twin = Monitor(gym.make("Pendulum-v1"), str(tmp_path), allow_early_resets=False), gym.make("Pendulum-v1")
    env.unwrapped.lock = threading.Lock()
    for each in (env, twin):
        each.reset(seed=5)
        each.step([1.0])
    log = (tmp_path / "monitor.csv").read_text()
    assert_same_numbers(measure(through(env), "random", tau=210), measure("Pendulum-v1", "random", tau=210))
    assert (tmp_path / "monitor.csv").read_text() == log
    assert not env.results_writer.file_handler.closed
    assert np.array_equal(env.step([0.5])[0], twin.step([0.5])[0])
    assert np.array_equal(env.unwrapped.np_random.random(), twin.unwrapped.np_random.random())
    env.close()


def test_a_wrappers_lambda_reads_the_copy_that_it_wraps():
    bare = Payout()
    bare.reset()
    assert rates(measure(gym.wrappers.TransformReward(bare, lambda reward: bare.steps), "random")) == [10.5]
    assert bare.steps == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_changes_to_a_simulator_count():
    def changed():
        env = gym.make("HalfCheetah-v4")
        env.unwrapped.model.opt.gravity[2], env.unwrapped._ctrl_cost_weight = -1, 5.0
        return env

    def with_gravity():
        env = gym.make("HalfCheetah-v4", ctrl_cost_weight=5.0)
        env.unwrapped.model.opt.gravity[2] = -1
        return env

    instance = changed()
    instance.reset(seed=0)
    instance.step(np.ones(6))
    runs = [measure(task, "random") for task in (with_gravity, changed, instance)]
    usual = measure({"env": "HalfCheetah", "kwargs": {"ctrl_cost_weight": 5.0}}, "random")
    assert rates(runs[0]) == rates(runs[1]) == rates(runs[2]) != rates(usual)
    assert warnings_of(runs[2]) == ""
    instance.unwrapped.pose = instance.unwrapped.data.qpos
    assert "is a view of other memory" in warnings_of(measure(instance, "random"))


def test_a_view_that_a_copy_would_cut_is_warned_of():
    env = Payout()
    env.state = np.zeros(4)
    env.place = env.state[1:3]
    assert "Payout keeps an array that is a view of other memory" in warnings_of(measure(env, "random"))


@pytest.mark.slow
def test_a_simulator_with_no_copy_is_made_anew_with_a_warning():
    with gym.make("ALE/Pong-v5") as env:
        assert "made anew from its constructor's arguments" in warnings_of(measure(env, "random", tau=3))


def test_an_instance_with_no_copy_is_refused():
    env = Payout()
    env.link, other = socket.socketpair()
    with env.link, other, pytest.raises(InputError, match=r"Payout cannot be copied \(it holds a socket\).*a function"):
        measure(env, "random")


def test_a_generator_that_a_function_hands_out_is_left_as_it_was():
    rng = np.random.default_rng(0)

    class Draws(Payout):
        def __init__(self, source):
            super().__init__()
            self.source, self.unused = source, source.random()

        def step(self, action):
            self.mean = self.source.random()
            return super().step(action)

    assert "which all instances share" in warnings_of(measure(lambda: Draws(rng), "random"))
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lambda: make_vec_env("CartPole-v1", 2), "lambda returns a vector environment, and a task is a single one"),
        (make_vec_env("CartPole-v1", 2), "is a vector environment"),
        (gym.make_vec("CartPole-v1", 2), "is a vector environment"),
        (lambda: None, "lambda returns an object of type NoneType, which is not a gymnasium.Env"),
        (lambda rank: Payout(), "lambda could not be made: TypeError.*rank"),
        ({"env": Payout(), "kwargs": {"mean": 2}}, "Payout is made already"),
        (gym.Env, "an environment with no observation_space"),
        (5, "A task is a Gymnasium id, an environment, or a function"),
        (rule_breakers.WearsOut, "keeps state across resets"),
        (rule_breakers.WearsOut(), "keeps state across resets"),
        (rule_breakers.OwnGenerator, "ignores its seed"),
        (lambda: gym.wrappers.NormalizeReward(gym.make("Pendulum-v1")), "keeps state across resets"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        measure(task, "random")
