"""Tasks whose expected rewards, and differences between policies, are known."""

import gymnasium as gym

from tests.toy_envs import Payout


class Lamp(Payout):
    """Off after a reset. It pays `pays[state]`, and then changes state with the chance `flips[state]`."""

    def __init__(self, pays, flips):
        self.pays, self.flips = pays, flips

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return super().reset(seed=seed)

    def step(self, action):
        reward = self.pays[self.state]
        self.state ^= int(self.np_random.random() < self.flips[self.state])
        return self.observation_space.low, reward, False, False, {}


class Lever(Payout):
    """The action adds `gain` times itself to the reward, and leaves the noise as it is."""

    action_space = gym.spaces.Discrete(10)

    def __init__(self, gain, **kwargs):
        super().__init__(**kwargs)
        self.gain = gain

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.gain * action, *rest


class Pulls:
    action = 0

    def __init__(self, env):
        pass

    def act(self, observations, memories, rngs):
        return [self.action] * len(observations)


class Pulls1(Pulls):
    action = 1


class Pulls3(Pulls):
    action = 3


for cls in (Lamp, Lever):
    gym.register(f"{cls.__name__}-v0", cls)


def task(name, **kwargs):
    return {"env": f"{__name__}:{name}-v0", "kwargs": kwargs}


def pulls(action):
    return f"python:{__name__}:Pulls{action or ''}"
