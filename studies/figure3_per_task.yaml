# The paper's other reading, in which training grows with the number of tasks: up to a million steps for a seed.
kind: reinforce
num_tasks: [1, 3, 10, 30, 100]
tau: [episode, 100, 1000, 10_000]
steps_per_task: 10_000
seeds: 10
