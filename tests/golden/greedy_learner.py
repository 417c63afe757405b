"""The learner of learner.yaml. Any edit here renames its trials."""


class Learner:
    def __init__(self, observation_space, action_space, rng, lr):
        self.q, self.rng, self.lr = rng.random((observation_space.n, action_space.n)), rng, lr

    def act(self, observation):
        return self.rng.integers(4) if self.rng.random() < 0.3 else self.q[observation].argmax()

    def learn(self, observation, action, reward, following, terminated, truncated):
        target = reward + 0.5 * self.q[following].max() * (not terminated)
        self.q[observation, action] += self.lr * (target - self.q[observation, action])

    def policy(self):
        return lambda observation: self.q[observation].argmax()
