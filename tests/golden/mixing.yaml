tasks: [FrozenLake, CartPole, Taxi]
policy: random
tau: 20
horizon: 60
starts: 40
rel_error: 0.3
seeds: 2
include:
  - {on_return: resume, switching: no_repeat, seeds: 1}
  - {method: resampled, pool: 4, precision: 0.2, num_tasks: 2, epsilon: 0.4, seeds: 1}
