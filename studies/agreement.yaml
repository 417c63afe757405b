# Both methods on cheap real tasks. Each direct trace is over 300 times t_ret, so the two should agree.
kind: mixing
tasks: [Pendulum, MountainCar, Taxi]
policy: random
tau: 50
rel_error: 0.2
method: resampled
precision: 0.02
seeds: 1
include:
  - {method: direct, horizon: 8000, seeds: 10}
