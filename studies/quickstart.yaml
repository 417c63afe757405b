# How the mixing time of the paper's five MuJoCo tasks grows with τ, at a size that a laptop runs in about a minute.
kind: mixing
tasks: [HalfCheetah, Hopper, Walker2d, Ant, Swimmer]
policy: bundled
tau: [300, 1000, 3000, 10_000]
rel_error: [0.3, 0.1]
method: resampled
pool: 8 # half the usual size, to be quick
seeds: 1
include:
  # The paper's protocol, on a short horizon, to compare.
  - {method: direct, tau: 300, rel_error: 0.3, horizon: 50, seeds: 3}
