kind: chain
env: {family: bottleneck, size: 3, rooms: 2}
scale: {rooms: 1}
nu: [0, 1]
policy: epsilon_greedy
seeds: 1
include:
  - {env: {family: spatial, size: 3}, scale: {size: 1}, nu: 1, policy: uniform}
