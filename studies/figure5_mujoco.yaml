# The paper's Figure 5 on MuJoCo: t_ret against |Z|. By its own protocol, or with --set method=resampled.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
policy: [zoo:ppo, zoo:a2c, zoo:trpo]
num_tasks: [2, 3, 4]
tau: 1000
switching: [random, no_repeat]
rel_error: 0.1
horizon: 1000
seeds: 10
include:
  # The zoo has no SAC agent for Ant.
  - {policy: zoo:sac, tasks: [HalfCheetah, Hopper, Walker2d, Swimmer]}
