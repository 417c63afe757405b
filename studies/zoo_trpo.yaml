# The paper's protocol on the zoo's five TRPO agents: 6 million steps. Needs PMT_ZOO_DIR.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
policy: zoo:trpo
tau: 1000
horizon: 1000
rel_error: [0.3, 0.2, 0.1, 0.05, 0.02]
seeds: 3
