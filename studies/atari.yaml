# How the mixing time of the paper's seven Atari games grows with τ, at a size that a laptop runs in a few minutes.
# The bundled agents play from the console's RAM. They are not the paper's, and are much weaker than the zoo's.
kind: mixing
# A game can last 27,000 steps, and a shorter visit would see only the episodes that end early. So episodes end here
# after 1,000 steps, which is 4,000 frames. figure6_atari.yaml plays the games in full.
tasks:
  - {name: Breakout, env: Breakout, kwargs: &short {max_num_frames_per_episode: 4000}}
  - {name: Pong, env: Pong, kwargs: *short}
  - {name: SpaceInvaders, env: SpaceInvaders, kwargs: *short}
  - {name: BeamRider, env: BeamRider, kwargs: *short}
  - {name: Enduro, env: Enduro, kwargs: *short}
  - {name: Seaquest, env: Seaquest, kwargs: *short}
  - {name: Qbert, env: Qbert, kwargs: *short}
policy: bundled
tau: [1000, 2000, 4000]
rel_error: [0.3, 0.1]
method: resampled
seeds: 1
