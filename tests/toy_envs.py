"""Small real environments whose answers are known, registered as a user's own would be."""

import os
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np


class Payout(gym.Env):
    """Pays `mean`, plus `noise` times a standard normal, plus `ramp` for each step since the reset."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, mean=1.0, noise=0.0, ramp=0.0):
        self.mean, self.noise, self.ramp = mean, noise, ramp

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = self.mean + self.noise * self.np_random.standard_normal() + self.ramp * self.steps
        self.steps += 1
        return np.zeros(1, np.float32), reward, False, False, {}


class Drifts(Payout):
    """Pays `mean` plus an autoregression, whose long-run variance is 1/(1 − memory)²."""

    def __init__(self, memory, **kwargs):
        super().__init__(**kwargs)
        self.memory = memory

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.drift = self.np_random.standard_normal() + (self.memory * self.drift if self.steps > 1 else 0)
        return observation, reward + self.drift, *rest


class Echoes(Payout):
    """Pays `mean` plus `size` times a sine of the steps since the reset, with this period."""

    def __init__(self, period, size=1.0, **kwargs):
        super().__init__(**kwargs)
        self.period, self.size = period, size

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.size * np.sin(2 * np.pi * self.steps / self.period), *rest


class Settles(Payout):
    """After a reset it pays `mean` or 1 more, at even odds, for good."""

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.level = self.np_random.integers(2)
        return first

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.level, *rest


class PaysItsAction(Payout):
    def step(self, action):
        return np.zeros(1, np.float32), action, False, False, {}


class Camera(Payout):
    observation_space = gym.spaces.Box(0, 255, (40, 48, 3), np.uint8)
    action_space = gym.spaces.Box(-1, 3, (2,))


class Raises(Payout):
    def step(self, action):
        raise ZeroDivisionError("the gearbox seized")


class Stumbles(Payout):
    """Raises at its first step, in the first process to get there."""

    def __init__(self, marker, **kwargs):
        super().__init__(**kwargs)
        self.marker = Path(marker)

    def step(self, action):
        if not self.marker.exists():
            self.marker.touch()
            raise TimeoutError("the licence server is busy")
        return super().step(action)


class Dawdles(Payout):
    """Takes `seconds` over each reset while the file `brake` exists, so that a test decides when a run ends."""

    def __init__(self, brake, seconds, **kwargs):
        super().__init__(**kwargs)
        self.brake, self.seconds = Path(brake), seconds

    def reset(self, *, seed=None, options=None):
        time.sleep(self.seconds * self.brake.exists())
        return super().reset(seed=seed)


class Sleeps(Payout):
    """Takes `seconds` a step and next to no processor time, so that two cores can drive many workers."""

    def __init__(self, seconds, steps_a_nap=1, log=None, **kwargs):
        super().__init__(**kwargs)
        self.seconds, self.steps_a_nap, self.log = seconds, steps_a_nap, log

    def step(self, action):
        if self.steps % self.steps_a_nap == 0:
            time.sleep(self.seconds * self.steps_a_nap)
        if self.log and self.steps == 300:  # which no probe reaches
            with open(self.log, "a") as file:
                file.write(f"{os.getpid()}\n")
        return super().step(action)


class DiesLate(Sleeps):
    """Ends the first process that takes more steps than a probe does."""

    def step(self, action):
        if self.steps == 299:
            with suppress(FileExistsError):
                Path(f"{self.log}.died").touch(exist_ok=False)
                os._exit(1)
        return super().step(action)


class SharesLate(Sleeps):
    """Draws from NumPy's global generator, but by default only `after` more steps than a probe takes."""

    def __init__(self, after=300, **kwargs):
        super().__init__(**kwargs)
        self.after = after

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + (np.random.random() if self.steps > self.after else 0), *rest


class Crashes(Payout):
    """Ends its process at the first step. With `marker`, only the first process to get there."""

    def __init__(self, marker=None, **kwargs):
        super().__init__(**kwargs)
        self.marker = marker

    def step(self, action):
        if self.marker is None or not Path(self.marker).exists():
            if self.marker:
                Path(self.marker).touch()
            os._exit(1)
        return super().step(action)


class CountsThreads(Payout):
    def step(self, action):
        self.mean = max(float(os.environ[f"{library}_NUM_THREADS"]) for library in ("OMP", "OPENBLAS", "NUMBA"))
        return super().step(action)


for cls in (Payout, *Payout.__subclasses__(), *Sleeps.__subclasses__()):
    gym.register(f"{cls.__name__}-v0", cls)


def payout(name=None, **kwargs):
    """A study's entry for a Payout task."""
    return {"env": "tests.toy_envs:Payout-v0", "kwargs": kwargs, "name": name}
