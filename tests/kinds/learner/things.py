"""Tasks and learners whose answers are known, as a user would write them."""

import os
import time
import uuid
from pathlib import Path

import gymnasium as gym
import numpy as np


class Bandit(gym.Env):
    """Pays 1 for the arm `best`."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, best=0):
        self.best = best

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action == self.best), False, False, {}

    def action_masks(self):
        return np.ones(2, bool)


class Dials(gym.Env):
    """Pays the value of the dial `which`, so a policy can give each task any rate."""

    observation_space = gym.spaces.Box(0, 3, (1,))
    action_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)

    def __init__(self, which):
        self.which = which

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([self.which]), {}

    def step(self, action):
        return np.float32([self.which]), action[self.which], False, False, {}


class Unseeded(Bandit):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.random.default_rng().random(), *rest


class Lasts(Bandit):
    """Pays 1 at every step, and ends at the first wrong arm."""

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, action != self.best, False, {}


class NotesItsSeeds(Bandit):
    def __init__(self, log):
        super().__init__()
        self.log, self.name = Path(log), uuid.uuid4().hex

    def reset(self, *, seed=None, options=None):
        with self.log.open("a") as file:
            file.write(f"{self.name},{seed}\n")
        return super().reset(seed=seed)


class ReadsItsLevel(Bandit):
    def reset(self, *, seed=None, options=None):
        self.best = int(Path(os.environ["LEVEL_FILE"]).read_text())
        return super().reset(seed=seed)


for _class in (Bandit, Dials, Unseeded, Lasts, NotesItsSeeds, ReadsItsLevel):
    gym.register(f"{_class.__name__}-v0", _class)


def tasks_of(env, key, count, length=5):
    kwargs = [{key: value, "max_episode_steps": length} for value in range(count)]
    return [{"env": f"tests.kinds.learner.things:{env}-v0", "kwargs": each} for each in kwargs]


def own(name, **settings):
    return {"algorithm": f"python:tests.kinds.learner.things:{name}", **settings}


BANDITS = tasks_of("Bandit", "best", 2)


class KeepsItsArm:
    gamma = 0.75

    def __init__(self, observation_space, action_space, rng, switches=True, arm=0, arm_file=None):
        self.arm, self.switches = int(Path(arm_file).read_text()) if arm_file else arm, switches

    def act(self, observation):
        return self.arm

    def learn(self, observation, action, reward, next_observation, terminated, truncated):
        if self.switches and (terminated or not reward):
            self.arm = 1 - self.arm

    def policy(self):
        return lambda observation: self.arm  # It is not frozen, as it still reads the agent.


def practised(dials, task):
    """Practice raises one dial, spills over to the next, and lets all of them fade."""
    return 0.97 * dials + np.roll([1, 0.25, 0], task)


class Practises(KeepsItsArm):
    def __init__(self, observation_space, action_space, rng, blows_up_at=None):
        self.dials, self.steps, self.blows_up_at = np.ones(3), 0, blows_up_at

    def act(self, observation):
        return self.dials

    def learn(self, observation, *_):
        self.steps += 1
        self.dials = practised(self.dials, int(observation[0])) * (np.nan if self.steps == self.blows_up_at else 1)

    def policy(self):
        return lambda observation: self.dials


class Wanders:
    """Draws from every generator. It logs each step with its process, and waits at `waits_at` on `brake`."""

    def __init__(self, observation_space, action_space, rng, log=None, waits_at=None, brake=None):
        self.space, self.rng, self.log, self.waits_at, self.brake = action_space, rng, log, waits_at, brake
        self.steps, self.sum = 0, 0.0

    def act(self, observation):
        return self.space.sample() if self.rng.random() + np.random.random() < 1 else int(self.sum > 0)

    def learn(self, observation, action, reward, next_observation, terminated, truncated):
        self.steps, self.sum = self.steps + 1, 0.9 * self.sum + next_observation[-1]
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{self.steps} {os.getpid()}\n")
        while self.steps == self.waits_at and os.path.exists(self.brake):
            time.sleep(0.2)

    def policy(self):
        return lambda observation: int(observation[-1] + self.rng.normal(self.sum, 0.5) > 0)


class BlowsUp(KeepsItsArm):
    """Its values overflow within some 40 steps. It then acts on NaN, with or without an error."""

    def __init__(self, observation_space, action_space, rng, raises):
        self.values, self.unfilled, self.rng, self.raises = np.ones(2), np.full(3, np.nan), rng, raises

    def act(self, observation):
        best = np.flatnonzero(self.values == self.values.max())
        return self.rng.choice(best) if self.raises else self.values.argmax()

    def learn(self, *_):
        with np.errstate(all="ignore"):
            self.values -= 1e10 * self.values

    def policy(self):
        return lambda observation: self.values.argmax()


class Odd(KeepsItsArm):
    def __init__(self, observation_space, action_space, rng, gives):
        super().__init__(observation_space, action_space, rng)
        self.gives, self.seen = gives, []

    def policy(self):
        return lambda observation: (self.seen.append(observation) or 0) if self.gives == "memory" else self.gives


class WearsOut(KeepsItsArm):
    def learn(self, *_):
        raise KeyError("worn out")


class HoldsALock(KeepsItsArm):
    def __init__(self, *arguments):
        import threading

        super().__init__(*arguments)
        self.lock = threading.Lock()

    def policy(self):
        return lambda observation: 0


def shapeless(observation_space, action_space, rng):
    return object()


def falling(progress_remaining):
    return 1e-2 * progress_remaining
