# Myopic bias in real learners. An agent starts in the middle of a frozen lake, and the goal lies in one of four corners.
# The tasks interfere, because one state needs opposite moves. But the agent sees which task it is in, so it can learn all.
kind: learner
tasks:
  - {name: north-west, env: FrozenLake, kwargs: {desc: [GFFFF, FFFFF, FFSFF, FFFFF, FFFFF], is_slippery: false, max_episode_steps: 30}}
  - {name: north-east, env: FrozenLake, kwargs: {desc: [FFFFG, FFFFF, FFSFF, FFFFF, FFFFF], is_slippery: false, max_episode_steps: 30}}
  - {name: south-east, env: FrozenLake, kwargs: {desc: [FFFFF, FFFFF, FFSFF, FFFFF, FFFFG], is_slippery: false, max_episode_steps: 30}}
  - {name: south-west, env: FrozenLake, kwargs: {desc: [FFFFF, FFFFF, FFSFF, FFFFF, GFFFF], is_slippery: false, max_episode_steps: 30}}
agents:
  ppo: {n_envs: 8, n_steps: 32, batch_size: 256, n_epochs: 4, learning_rate: 3e-3, gamma: 0.9, ent_coef: 0.2}
  dqn:
    {n_envs: 8, train_freq: 2, batch_size: 64, learning_rate: 2e-3, gamma: 0.9, buffer_size: 4000,
     target_update_interval: 400, exploration_final_eps: 0.3}
tau: [episode, 75, 375, 750, 1500]
switching: cycle
observe_task: true
steps: 48_000
seeds: 5
