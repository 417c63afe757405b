# The search for REINFORCE's hyperparameters, which the paper omits. It sees only the every-episode baseline, and its
# master seed is one that no reported study uses. The report ranks the settings by their mean over the three cells.
kind: reinforce
num_tasks: [1, 30, 1000]
tau: episode
steps: 10_000
lr: [0.0003, 0.001, 0.003, 0.01]
discount: [0.5, 0.99]
baseline: [none, mean, standardize]
entropy: [0, 0.03, 0.1]
tracked_tasks: 0
seed: 1
seeds: 8
include:
  - {discount: 0, lr: [0.0003, 0.001]}
  # The best settings lie close together here, so they get more seeds.
  - {discount: 0, lr: [0.003, 0.01, 0.03], seeds: 32}
