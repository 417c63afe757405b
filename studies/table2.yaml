# The paper's Table 2: regret as rooms are added, each behind the goal of the last.
kind: tabular
env:
  - {family: bottleneck, size: 5, rooms: [4, 16], switching: [random, cycle]}
  - {family: bottleneck, size: 5, rooms: [2, 3, 4], switching: curricular}
agents:
  q_learning: {epsilon: &epsilon [0.05, 0.1, 0.2, 0.35], lr: &lr [0.1, 0.3, 0.5]}
  on_policy_rho: {epsilon: *epsilon}
  replay_q: {epsilon: *epsilon, lr: *lr, batch: &batch [1, 5, 10]}
  dyna_q: {epsilon: *epsilon, lr: *lr, batch: *batch}
  n_step_td: {epsilon: *epsilon, lr: *lr, batch: *batch}
  off_policy_rho: {epsilon: *epsilon, batch: *batch}
  # Not in the paper.
  differential_q: {epsilon: *epsilon, lr: *lr}
  psrl: {}
steps: [10_000, 100_000]
tuning_seeds: 5
seeds: 10
