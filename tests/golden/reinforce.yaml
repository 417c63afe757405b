kind: reinforce
learner: [reinforce, replay]
size: 3
num_tasks: 3
tau: [episode, 50]
steps: 300
episode_cap: 10
tracked_tasks: 1
seeds: 2
