# Visits to the bodies are short, so that a CPU's rounding has no time to grow.
tasks: [Hopper, HalfCheetah]
tau: 8
method: resampled
pool: 4
rel_error: 0.5
seeds: 1
include:
  - {tasks: [Qbert, SpaceInvaders], policy: random, tau: 120}
