# One PPO agent across three of MinAtar's games. It needs: pip install minatar
# The games differ in channels, so the wrapper in minatar_games.py pads them. Their v0 ids have the same actions.
kind: learner
tasks:
  - {name: Breakout, env: "minatar_games:MinAtar/Breakout-v0", wrappers: &same ["minatar_games:SameSpaces"]}
  - {name: Asterix, env: "minatar_games:MinAtar/Asterix-v0", wrappers: *same}
  - {name: Space Invaders, env: "minatar_games:MinAtar/SpaceInvaders-v0", wrappers: *same}
agents:
  ppo: {n_envs: 16, n_steps: 32, batch_size: 256, n_epochs: 3, learning_rate: 2e-3, gamma: 0.95, ent_coef: 0.01}
tau: [episode, 4096]
switching: cycle
actions: sampled
steps: 393_216
checkpoints: 12
seeds: 3
