# One policy, trained under Earth's gravity, on a family of bodies under five gravities.
kind: mixing
tasks:
  - {env: HalfCheetah, physics: {gravity: [0.5, 0.75, 1, 1.25, 1.5]}}
switching: [cycle, random, walk]
tau: 1000
method: resampled
precision: 0.1
seeds: 1
include:
  - {switching: random, visit_length: geometric}
  - {switching: random, on_return: resume}
