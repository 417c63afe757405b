# The paper's Sequential MuJoCo under the bundled agents, by the resampled method.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
switching: [cycle, random]
tau: 1000
method: resampled
precision: 0.1
seeds: 1
