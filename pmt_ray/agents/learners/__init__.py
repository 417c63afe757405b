"""The learners of `kind: learner`, behind one protocol: SB3's, RLlib's PPO, and a user's own."""
