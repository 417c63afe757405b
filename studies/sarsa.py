"""An agent of your own for a tabular study: Expected Sarsa, which breaks ties at random. See sarsa.yaml."""

import numpy as np


class ExpectedSarsa:
    def __init__(self, num_states, num_actions, rng, epsilon=0.1, lr=0.3, discount=0.99):
        self.values = np.zeros((num_states, num_actions))
        self.rng, self.epsilon, self.lr, self.discount = rng, epsilon, lr, discount

    def act(self, state):
        values = self.values[state]
        if self.rng.random() < self.epsilon:
            return self.rng.integers(len(values))
        best = np.flatnonzero(values == values.max())
        return best[self.rng.integers(len(best))]

    def learn(self, state, action, reward, next_state):
        ahead = self.values[next_state]
        expected = (1 - self.epsilon) * ahead.max() + self.epsilon * ahead.mean()
        self.values[state, action] += self.lr * (reward + self.discount * expected - self.values[state, action])
