# Figures 4 to 6 on three Atari games, under recurrent agents of one's own. recurrent_atari.py says which weights they
# need. Put those in studies/weights, or run with --set policy=python:recurrent_atari:Agent:FOLDER.
kind: mixing
tasks: [Pong-v4, Breakout-v4, SpaceInvaders-v4]
policy: python:recurrent_atari:Agent:weights
reward: clipped
tau: [300, 1000, 3000]
rel_error: [0.3, 0.2, 0.1, 0.05]
method: resampled
seeds: 1
include:
  - {tau: 1000, rel_error: 0.1, num_tasks: [2, 3], switching: [random, no_repeat], seeds: 3}
