# Figure 3 for RLlib's PPO, on fewer seeds and sizes. The default hyperparameters won figure3_ppo_search.yaml.
kind: reinforce
learner: ppo
num_tasks: [3, 30, 1000]
tau: [episode, 100, 1000, 10_000]
steps: 10_000
seeds: 4
include:
  - {num_tasks: 1, tau: episode}
