"""Warnings and errors of a learner study name the cause that applies, and a remedy that works."""

import functools

import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.api import plan_study
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.kinds.table import load_study
from tests.kinds.learner.test_measures import STUDY
from tests.kinds.learner.test_report import made_up
from tests.kinds.learner.things import KeepsItsArm, tasks_of
from tests.toy_envs import payout


def of_lengths(*lengths, **keys):
    tasks = [tasks_of("Bandit", "best", 1, length)[0] | {"name": f"of {length}"} for length in lengths]
    return STUDY | {"tasks": tasks, "tau": ["episode", 20], "steps": 80, "checkpoints": 1} | keys


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "words"),
    [
        (of_lengths(5, 15), "of 5 got 25% of the steps and of 15 got 75%, where a fixed τ gives them 50% and 50%"),
        # A round visits the first task twice and the second once, which is 10 steps and 15.
        (
            of_lengths(5, 15, switching="curricular"),
            "40% of the steps and of 15 got 60%, where a fixed τ gives them 67",
        ),
        (of_lengths(5, 6, switching="curricular"), None),
        (of_lengths(5, 9), None),
        (of_lengths(5, 15, tau="episode"), None),
    ],
)
def test_a_compared_baseline_with_other_shares_of_the_steps_is_told(study, words, measure, tmp_path):
    told = [text for text in Overview([measure(study, tmp_path)]).cautions() if "The baseline of it" in text]
    assert [words in text and "such as τ = 15." in text for text in told] == [True] * bool(words)


@pytest.mark.slow
def test_a_run_whose_episodes_are_lost_still_gives_its_results(measure, tmp_path):
    first = measure(of_lengths(5, 15), tmp_path)
    for path in tmp_path.glob("learners/*/episodes.parquet"):
        path.unlink()
    assert measure(of_lengths(5, 15), tmp_path).results.equals(first.results)


@pytest.mark.slow
@pytest.mark.parametrize("tau", ["episode", 1000])
def test_a_mixing_study_is_advised_only_at_a_tau_that_it_takes(tau, measure, tmp_path):
    keys = {"tasks": [payout(noise=1, max_episode_steps=10)] * 2, "tau": tau, "steps": 20, "checkpoints": 1}
    (warning,) = measure(STUDY | keys | {"evaluation_steps": 10, "seeds": 2}, tmp_path).manifest["warnings"]
    assert "too few episodes" in warning
    assert ("mixing study" in warning) == (tau != "episode")


def test_a_missing_t_ret_is_told_apart_for_all_seeds_and_for_some():
    run = made_up(reward_rate=0.002)
    run.results.loc[run.results.eval("tau == 0 or (tau == 100 and repeat == 0)"), "t_ret"] = np.nan
    (caution,) = Overview([run]).cautions()
    assert caution.startswith("No seed has a t_ret for ppo at τ = episode. Some seeds have no t_ret")
    assert "of the rest: ppo at τ = 100. rel_error is a share of the reward rate, which is 0.002 for" in caution
    assert "too long" not in caution


def test_a_t_ret_that_is_missing_at_a_given_epsilon_is_too_long():
    (caution,) = Overview([made_up(t_ret=np.nan, epsilon=0.01)]).cautions()
    assert "too long to work out. Raise epsilon" in caution
    assert "Some seeds" not in caution
    assert "rel_error" not in caution


class TakesDone(KeepsItsArm):
    def learn(self, o, a, r, o2, done): ...


class ActsOnTwo(KeepsItsArm):
    def act(self, observation, explores): ...


class IsItsPolicy(KeepsItsArm):
    def policy(self, observation): ...


def given_a_rate(method):
    return functools.wraps(method)(lambda self, *step: method(self, 0.1, *step))


class Unusual(KeepsItsArm):
    act = staticmethod(int)

    @given_a_rate
    def learn(self, rate, observation, action, reward, next_observation, terminated, truncated): ...

    def policy(self, greedy=True):
        return super().policy()


def planned(name):
    return plan_study(load_study(STUDY | {"tau": 10, "agents": {"it": {"algorithm": f"python:{__name__}:{name}"}}}))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("TakesDone", r"it: its method learn\(o, a, r, o2, done\) .* next_observation, terminated, truncated\)\.$"),
        ("ActsOnTwo", r"Define it as act\(self, observation\)"),
        ("IsItsPolicy", r"Define it as policy\(self\)"),
    ],
)
def test_a_method_with_the_wrong_arguments_is_refused_in_planning(name, message):
    with pytest.raises(InputError, match=message):
        planned(name)


def test_methods_that_can_be_called_pass_whatever_their_signatures():
    assert len(planned("Unusual").cells) == 1
