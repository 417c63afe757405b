kind: learner
tasks:
  - {env: FrozenLake, kwargs: {desc: [GFSFH], max_episode_steps: 10}, name: west}
  - {env: FrozenLake, kwargs: {desc: [HFSFG], max_episode_steps: 10}, name: east}
agents: {greedy: {algorithm: "python:greedy_learner:Learner", lr: [0.1, 0.5]}}
tau: [episode, 100]
steps: 600
checkpoints: 3
evaluation_steps: 100
epsilon: 0.05
seeds: 1
tuning_seeds: 1
