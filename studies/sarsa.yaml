# The agent in sarsa.py against two built-in ones, with ASHA stopping the poorer trials early.
kind: tabular
env: {family: bottleneck, size: 5, rooms: [2, 4]}
agents:
  sarsa: {algorithm: "python:sarsa:ExpectedSarsa", epsilon: [0.05, 0.2], lr: [0.1, 0.5]}
  q_learning: {epsilon: [0.05, 0.2], lr: [0.1, 0.5]}
  on_policy_rho: {epsilon: [0.05, 0.2]}
steps: 10_000
scheduler: asha
