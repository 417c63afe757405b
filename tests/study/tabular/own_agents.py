"""Agents as a user would write them, well and badly."""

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


def forgetful(num_states, num_actions, rng):
    return None
