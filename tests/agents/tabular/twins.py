"""The tabular learners as the paper and the textbooks write them. They use the same random draws as the fast ones."""

from collections import Counter, defaultdict

import numpy as np

PRIOR = 1e-4


def below(rng, count):
    return int(rng.random() * count)


class LiteralRho:
    """Algorithms 2 and 3: a dense model, and a steady state solved anew for each action."""

    def __init__(self, states, actions, rng, epsilon, batch=0):
        self.rng, self.epsilon, self.batch = rng, epsilon, batch
        self.policy = rng.integers(actions, size=states)
        self.moves, self.payments = np.full((states, actions, states), PRIOR), np.full((states, actions, 2), PRIOR)

    def rate(self, policy):
        states = np.arange(len(policy))
        moves, payments = self.moves[states, policy], self.payments[states, policy]
        equations = (moves / moves.sum(axis=1, keepdims=True) - np.eye(len(policy))).T
        equations[0] = 1
        return np.linalg.solve(equations, states == 0) @ (payments[:, 1] / payments.sum(axis=1))

    def rates(self, state):
        here = np.arange(len(self.policy)) == state
        return np.array([self.rate(np.where(here, action, self.policy)) for action in range(4)])

    def improve(self, state):
        self.policy[state] = self.rates(state).argmax()

    def act(self, state):
        if self.rng.random() < self.epsilon:
            return below(self.rng, 4)
        if not self.batch:
            self.improve(state)
        return self.policy[state]

    def learn(self, state, action, reward, following):
        self.moves[state, action, following] += 1
        self.payments[state, action, int(reward)] += 1
        for _ in range(self.batch):
            self.improve(below(self.rng, len(self.policy)))


class QLearning:
    def __init__(self, states, actions, rng, epsilon, lr, batch=0, discount=0.99, initial_value=0.0):
        self.rng, self.epsilon, self.lr, self.batch, self.discount = rng, epsilon, lr, batch, discount
        self.q = [[initial_value] * actions for _ in range(states)]
        self.steps, self.followers, self.paid = [], defaultdict(Counter), Counter()

    def greedy(self, state):
        return self.q[state].index(max(self.q[state]))

    def act(self, state):
        return below(self.rng, 4) if self.rng.random() < self.epsilon else self.greedy(state)

    def update(self, state, action, reward, following):
        self.q[state][action] += self.lr * (reward + self.discount * max(self.q[following]) - self.q[state][action])

    def learn(self, state, action, reward, following):
        self.update(state, action, reward, following)
        self.steps.append((state, action, reward, following))
        self.followers[state, action][following] += 1
        self.paid[state, action] += reward

    def imagine(self, state, action):
        seen = self.followers.get((state, action), Counter())
        reward = float(self.rng.random() < (self.paid[state, action] + PRIOR) / (seen.total() + 2 * PRIOR))
        # A ticket for each step seen, and then the prior's sliver for each state.
        tickets, place = list(seen.elements()), self.rng.random() * (seen.total() + PRIOR * len(self.q))
        return reward, tickets[int(place)] if place < len(tickets) else int((place - len(tickets)) / PRIOR)


class ReplayQ(QLearning):
    def learn(self, *step):
        super().learn(*step)
        for _ in range(self.batch):
            self.update(*self.steps[below(self.rng, len(self.steps))])


class DynaQ(QLearning):
    def learn(self, *step):
        super().learn(*step)
        visited = list(dict.fromkeys(state for state, _ in self.followers))
        for _ in range(self.batch):
            state = visited[below(self.rng, len(visited))]
            tried = [action for action in range(4) if (state, action) in self.followers]
            action = tried[below(self.rng, len(tried))]
            self.update(state, action, *self.imagine(state, action))


class NStepTD(QLearning):
    def learn(self, state, action, reward, following):
        super().learn(state, action, reward, following)
        total, weight = reward, self.discount
        for _ in range(self.batch):
            reward, following = self.imagine(following, self.greedy(following))
            total, weight = total + weight * reward, weight * self.discount
        self.q[state][action] += self.lr * (total + weight * max(self.q[following]) - self.q[state][action])


class DifferentialQ(QLearning):
    def __init__(self, states, actions, rng, epsilon, lr, eta, initial_rate):
        super().__init__(states, actions, rng, epsilon, lr)
        self.eta, self.rate = eta, initial_rate

    def learn(self, state, action, reward, following):
        error = reward - self.rate + max(self.q[following]) - self.q[state][action]
        self.q[state][action] += self.lr * error
        self.rate += self.eta * self.lr * error
