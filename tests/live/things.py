"""Environments and models for the tests of live objects."""

import random
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import torch

import pmt_ray
from tests.toy_envs import Payout

SMALL = {"tau": 20, "pool": 4, "seeds": 1, "epsilon": 5.0}
measure = partial(pmt_ray.measure, **SMALL)


class Counted(Payout):
    """Knows how many of its instances are open."""

    open = 0

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        Counted.open += 1

    def close(self):
        Counted.open -= 1


class Echo(gym.Env):
    """Shows one fixed run of observations in every episode, and pays for each action by its own weights."""

    def __init__(self, sees, acts=None):
        self.observation_space, self.action_space = sees, acts or gym.spaces.Box(-2, 2, (2,))
        sees.seed(0)
        self.shown = [sees.sample() for _ in range(8)]

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.shown[0], {}

    def step(self, action):
        self.age += 1
        reward = 10 + np.ravel(action) @ np.arange(1, np.size(action) + 1)
        return self.shown[self.age], float(reward), False, self.age == 7, {}


def rates(run):
    return run.tasks["reward_rate"].tolist()


def assert_same_numbers(one, other):
    names = ["policy", "tasks", "task_subset", "trace", "rate_trace"]
    pd.testing.assert_frame_equal(one.results.drop(columns=names), other.results.drop(columns=names), check_exact=True)


def random_state():
    name, keys, *rest = np.random.get_state()
    return random.getstate(), name, keys.tolist(), rest, torch.get_rng_state().tolist()
