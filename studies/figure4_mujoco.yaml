# The paper's Figure 4 on MuJoCo: t_ret against the error. By its own protocol, or with --set method=resampled.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
policy: [zoo:ppo, zoo:a2c, zoo:trpo]
tau: 10_000
rel_error: [0.5, 0.4, 0.3, 0.2, 0.1, 0.05]
horizon: 1000
seeds: 3
include:
  # The zoo has no SAC agent for Ant.
  - {policy: zoo:sac, tasks: [HalfCheetah, Hopper, Walker2d, Swimmer]}
