# Figure 3 for REINFORCE with replay from a reservoir of past episodes, the remedy of the paper's appendix A.1.
kind: reinforce
learner: replay
num_tasks: [1, 3, 10, 30, 100, 300, 1000]
tau: [episode, 100, 1000, 10_000]
steps: 10_000
seeds: 50
