"""Environments and wrappers for the tests of task families."""

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

from pmt_ray.envs.families import task_of
from pmt_ray.envs.switching_keys import SwitchingKeys
from tests.conftest import ROOT
from tests.toy_envs import Payout

HERE = "tests.envs.variants"
TELLER = f"{HERE}:Teller-v0"


def task_from(env, folder=ROOT, study=None, **entry):
    keys = SwitchingKeys(tasks=[{"env": env, **entry}], tau=1, **study or {})
    return task_of(keys.tasks[0], keys, folder)


class Teller(Payout):
    """An episode has four steps. It pays the `level` of its reset's options, which it takes out of them."""

    def reset(self, *, seed=None, options=None):
        self.mean = options["levels"].pop() if options else 1.0
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *_ = super().step(action)
        info = {"cost": np.float32(self.steps), "success": np.bool_(self.steps == 2), "boxed": np.array([3])}
        info |= {"word": "1.5", "pair": np.ones(2), "nothing": None}
        info |= {"is_success": True} if self.steps == 4 else {"is_early": 1}
        return observation, reward, self.steps == 4, False, info


class Reloads(HopperEnv):
    def reset_model(self):
        self.model = mujoco.MjModel.from_xml_path(self.fullpath)
        return super().reset_model()


class SetsGravity(HopperEnv):
    def reset_model(self):
        self.model.opt.gravity[2] = -9.81
        return super().reset_model()


class SharesItsModel(HopperEnv):
    models = {}

    def _initialize_simulation(self):
        model = self.models.setdefault("only", super()._initialize_simulation()[0])
        return model, mujoco.MjData(model)


for cls in (Teller, Reloads, SetsGravity, SharesItsModel):
    gym.register(f"{cls.__name__}-v0", cls)


class Affine(gym.RewardWrapper):
    def __init__(self, env, times=1, plus=0):
        super().__init__(env)
        self.times, self.plus = times, plus

    def reward(self, reward):
        return self.times * reward + self.plus


class WithTheSameSpec(Affine):
    @property
    def spec(self):
        return self.env.spec


def without_a_bonus(env):
    env.unwrapped._healthy_reward = 0.0
    return env


class FillsIn(gym.Wrapper):
    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, {"is_success": False} | info


class ForgetsLate(gym.Wrapper):
    def step(self, action):
        *outcome, _ = self.env.step(action)
        return *outcome, {"cost": 1} if self.unwrapped.steps < 300 else {}


class DropsOptions(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)


class DropsInfo(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)[0], {}


class NeverEnds(gym.Wrapper):
    def step(self, action):
        observation, reward, _, _, info = self.env.step(action)
        return observation, reward, False, False, info
