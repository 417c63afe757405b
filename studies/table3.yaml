# The paper's Table 3: regret as the clock changes rooms more slowly, every 2·5^exponent steps.
kind: tabular
env: {family: passive, size: 5, rooms: 16, exponent: [2, 3, 4]}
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
