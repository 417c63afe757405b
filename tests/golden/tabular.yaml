kind: tabular
env: {family: bottleneck, size: 3, rooms: 2}
agents: {q_learning: {epsilon: [0.1, 0.5]}, dyna_q: {initial_value: 5}, differential_q: {}, on_policy_rho: {}, psrl: {}}
steps: 200
seeds: 1
tuning_seeds: 1
