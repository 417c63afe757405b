"""What minatar.yaml needs: MinAtar's ids, and a wrapper that gives all of its games the same spaces."""

import gymnasium as gym
import numpy as np
from minatar.gym import register_envs

register_envs()
CHANNELS = 10  # Seaquest's, which has the most


class SameSpaces(gym.ObservationWrapper):
    """Pads the channels with zeros, and flattens them. The ids that end in v0 already share their six actions."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 1, (10 * 10 * CHANNELS,), np.float32)

    def observation(self, observation):
        padded = np.zeros((10, 10, CHANNELS), np.float32)
        padded[..., : observation.shape[2]] = observation
        return padded.ravel()

    def reset(self, *, seed=None, options=None):
        # MinAtar's sticky actions carry the last action over a reset, so a seed alone would not decide a visit.
        self.unwrapped.game.last_action = 0
        return super().reset(seed=seed, options=options)
