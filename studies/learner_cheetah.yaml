# A cheetah is paid to run forwards in one task and backwards in the other, and sees which it is in.
# PPO, and SAC under both replays. The buffer holds 2,500 steps of each environment, which is an eighth of the training.
kind: learner
tasks:
  - {name: forwards, env: HalfCheetah-v5, kwargs: {forward_reward_weight: 1, max_episode_steps: 200}}
  - {name: backwards, env: HalfCheetah-v5, kwargs: {forward_reward_weight: -1, max_episode_steps: 200}}
agents:
  ppo:
    {n_envs: 8, n_steps: 128, batch_size: 256, n_epochs: 8, learning_rate: 1e-3, gamma: 0.95, normalize: true,
     policy_kwargs: {log_std_init: -1}}
  sac_fifo:
    {algorithm: sac, replay: fifo, n_envs: 8, train_freq: 2, batch_size: 128, learning_rate: 2e-3, gamma: 0.95, tau: 0.02,
     buffer_size: 20_000, policy_kwargs: {net_arch: [64, 64]}}
  sac_reservoir:
    {algorithm: sac, replay: reservoir, n_envs: 8, train_freq: 2, batch_size: 128, learning_rate: 2e-3, gamma: 0.95, tau: 0.02,
     buffer_size: 20_000, policy_kwargs: {net_arch: [64, 64]}}
tau: [episode, 1000, 5000, 10_000]
switching: cycle
observe_task: true
steps: 160_000
seeds: 5
