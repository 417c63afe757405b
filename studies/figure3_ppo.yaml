# Figure 3 for RLlib's PPO. The default hyperparameters are the winners of figure3_ppo_search.yaml.
kind: reinforce
learner: ppo
num_tasks: [1, 3, 10, 30, 100, 300, 1000]
tau: [episode, 100, 1000, 10_000]
steps: 10_000
seeds: 5
