# The baselines with optimistic first values, in the worlds and on the seeds of Tables 1 to 3.
# ρ-learning's prior makes an untried action look worth 0.5 a step, which at discount 0.99 is a value of 50.
kind: tabular
env:
  - {family: spatial, size: [5, 25]}
  - {family: bottleneck, size: 5, rooms: [4, 16], switching: [random, cycle]}
  - {family: bottleneck, size: 5, rooms: [2, 3, 4], switching: curricular}
  - {family: passive, size: 5, rooms: 16, exponent: [2, 3, 4]}
agents:
  optimistic_q: {algorithm: q_learning, epsilon: &epsilon [0.05, 0.2], lr: &lr [0.1, 0.5], initial_value: &value [10, 50]}
  optimistic_replay: {algorithm: replay_q, epsilon: *epsilon, lr: *lr, batch: &batch [1, 10], initial_value: *value}
  optimistic_dyna: {algorithm: dyna_q, epsilon: *epsilon, lr: *lr, batch: *batch, initial_value: *value}
  optimistic_n_step: {algorithm: n_step_td, epsilon: *epsilon, lr: *lr, batch: *batch, initial_value: *value}
  optimistic_differential: {algorithm: differential_q, epsilon: *epsilon, lr: *lr, initial_rate: [0.1, 0.5]}
steps: [10_000, 100_000]
tuning_seeds: 5
seeds: 10
