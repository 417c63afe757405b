"""Agents as a user would write them, well and badly."""

import os
import time

from tests.agents.tabular.twins import QLearning


def plain_q(num_states, num_actions, rng, epsilon, lr, note=None):
    return QLearning(num_states, num_actions, rng, epsilon, lr)


class Stubborn:
    def __init__(self, num_states, num_actions, rng, action=0, lasts=10**9):
        self.action, self.lasts = action, lasts

    def act(self, state):
        return self.action

    def learn(self, state, action, reward, next_state):
        self.lasts -= 1
        if self.lasts < 0:
            raise KeyError("worn out")


class Hesitant:
    """Waits at its second step while the file `brake` exists, so that a test decides when a sweep ends."""

    def __init__(self, num_states, num_actions, rng, favourite, brake):
        self.rng, self.actions, self.brake, self.steps = rng, [*range(num_actions), favourite], brake, 0

    def act(self, state):
        return self.rng.choice(self.actions)

    def learn(self, state, action, reward, next_state):
        self.steps += 1
        while self.steps == 2 and os.path.exists(self.brake):
            time.sleep(0.2)


def forgetful(num_states, num_actions, rng):
    return None
