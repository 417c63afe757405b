# The hyperparameters of the run script in the authors' code, on 100 seeds. docs/findings/tables.md compares the two.
kind: tabular
env: {family: bottleneck, size: 5, rooms: 4, switching: [cycle, random]}
agents:
  q_learning: {epsilon: 0.35, lr: 0.5}
  replay_q: {epsilon: 0.2, lr: 0.3, batch: 5}
  dyna_q: {epsilon: 0.25, lr: 0.35, batch: 5}
  n_step_td: {epsilon: 0.2, lr: 0.2, batch: 5}
  on_policy_rho: {epsilon: 0.1}
  off_policy_rho: {epsilon: 0.1, batch: 5}
steps: 10_000
tuning_seeds: 1
seeds: 100
