# A small search for PPO's hyperparameters, under the same rules as figure3_search.yaml.
kind: reinforce
learner: ppo
num_tasks: [1, 30]
tau: episode
steps: 10_000
lr: [0.0003, 0.001, 0.003, 0.01]
discount: 0
tracked_tasks: 0
seed: 1
seeds: 2
include:
  - {lr: 0.001, discount: 0.99}
