# Does gradual drift make t_ret grow with |Z|? Gravity runs from half of Earth's to one and a half times it, in 33 steps.
# Each seed draws nested subsets of them, and a walk goes along its subset in order. So a larger |Z| drifts more finely.
kind: mixing
tasks:
  - env: HalfCheetah
    physics:
      gravity: [
        0.5, 0.53125, 0.5625, 0.59375, 0.625, 0.65625, 0.6875, 0.71875, 0.75, 0.78125, 0.8125, 0.84375, 0.875,
        0.90625, 0.9375, 0.96875, 1, 1.03125, 1.0625, 1.09375, 1.125, 1.15625, 1.1875, 1.21875, 1.25, 1.28125, 1.3125,
        1.34375, 1.375, 1.40625, 1.4375, 1.46875, 1.5
      ]
num_tasks: [4, 8, 16, 32]
switching: [walk, random]
tau: 1000
method: resampled
pool: 64 # Some visits pay far less than the rest, and a pool of 16 seldom bounds those.
seeds: 10
