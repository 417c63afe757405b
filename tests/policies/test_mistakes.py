"""What someone who brings their own policy is told when it is not quite right. This module is the user's."""

import pickle
import re
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.errors import RunError
from pmt_ray.kinds.mixing.near_zero import NoRelativeError
from tests.live.things import Echo, measure
from tests.toy_envs import Payout, payout

OWN = f"python:{__name__}"


def leans(observation):
    return int(observation[2] > 0)


def stays(observation):
    return 0


def lacks_weights(env):
    raise FileNotFoundError("weights")


class Lean:
    def __init__(self, env, cut=0.0):
        self.cut = cut

    def act(self, observations, memories, rngs):
        return [int(observation[2] > self.cut) for observation in observations]


class Single(Lean):
    def act(self, observation):
        return 0


class Forgets(Lean):
    def act(self, observations, memories, rngs):
        return [memory["last"] for memory in memories]


class Seizes(Payout):
    def step(self, action):
        raise OSError("seized")


def make_lean(env):
    return Lean(env)


tilted = partial(Lean, cut=0.05)


def told(kind, *arguments, **keys):
    with pytest.raises(kind) as caught:
        measure(*arguments, **keys)
    return str(caught.value)


@pytest.mark.parametrize("name", ["leans", "stays"])
def test_a_function_named_as_a_factory_is_shown_a_class_that_works(name):
    text = told(InputError, "CartPole", f"{OWN}:{name}")
    assert f"called once, as {name}(env)" in text
    scope = dict(globals())
    exec(text[text.index("class Policy") :], scope)
    assert scope["Policy"](None).act([[0, 0, 1], [0, 0, -1]], [{}, {}], []) == [int(name == "leans"), 0]


def test_a_real_factory_that_fails_is_not_taken_for_a_policy():
    text = told(InputError, "CartPole", f"{OWN}:lacks_weights")
    assert ("FileNotFoundError: weights" in text, "class Policy" in text) == (True, False)


def test_an_act_for_one_observation_is_given_the_signature():
    text = told(InputError, "CartPole", f"{OWN}:Single")
    assert re.match(r"policy: .*is act\(observation\), but must be act\(observations, memories, rngs\)", text)


def test_an_error_in_act_blames_the_policy_and_shows_only_its_code():
    text = told(RunError, "CartPole", f"{OWN}:Forgets")
    assert text.startswith(f"The policy {OWN}:Forgets raised an error on the task CartPole")
    assert set(re.findall(r'File "(.*)"', text)) == {__file__}
    assert text.endswith("KeyError: 'last'")


def test_an_error_in_step_still_blames_the_task():
    assert re.match(r"(?s)The task Seizes raised.*seized", told(RunError, Seizes, "random"))


@pytest.mark.parametrize(
    ("task", "space"),
    [
        ("CartPole", "Discrete(2)"),
        (lambda: Echo(gym.spaces.Discrete(2), gym.spaces.Dict(a=gym.spaces.Discrete(2))), "Dict('a': Discrete(2))"),
    ],
)
def test_an_action_that_breaks_the_task_is_shown_with_the_space(task, space):
    text = told(RunError, task, lambda observation: np.array([0.2, 0.8]))
    assert text.startswith("The policy lambda gave the action array([0.2, 0.8]), which is not in the action space")
    assert space in text


@pytest.mark.parametrize(
    ("policy", "advice"),
    [
        (Lean(None), f'"{OWN}:Lean"'),
        (Lean, f'"{OWN}:Lean"'),
        (make_lean, f'"{OWN}:make_lean"'),
        (Single(None), "give that method"),
    ],
)
def test_an_object_with_act_is_told_how_to_be_given(policy, advice):
    assert advice in told(InputError, "CartPole", policy)


def test_a_partial_gives_a_policy_its_parameter():
    def rate(policy):
        return measure(lambda: Echo(gym.spaces.Box(0.01, 0.04, (3,))), policy).results["reward_rate"].item()

    assert (rate(f"{OWN}:Lean"), rate(f"{OWN}:tilted")) == (11, 10)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "epsilon"), [(0.02, "0.002"), (0.00031, "0.00003"), (480, "50")])
def test_the_suggested_epsilon_follows_the_rewards_and_gives_a_useful_answer(size, epsilon):
    tasks = [payout("up", mean=size), payout("down", mean=-size)]
    assert f"such as epsilon={epsilon}," in told(InputError, tasks, "random", epsilon=None)
    assert measure(tasks, "random", epsilon=float(epsilon)).results["t_ret"].item() > 20


def test_the_command_suggests_the_same_epsilon_and_none_for_rewards_of_zero():
    assert "--set epsilon=0.002," in str(pickle.loads(pickle.dumps(NoRelativeError("0.002"))))
    assert "epsilon" not in told(InputError, payout(mean=0), "random", epsilon=None) + str(NoRelativeError(None))


def test_the_advice_on_trust_works_in_measure(tmp_path):
    (path := tmp_path / "policy.pkl").write_bytes(pickle.dumps(stays))
    assert "trust=True" in told(InputError, "CartPole", f"pickle:{path}")
    assert measure("CartPole", f"pickle:{path}", trust=True).results["reward_rate"].item() == 1
