# Example C.2: more and more rooms, in each order. The paper bounds the diameter by |S|.
kind: chain
env: {family: bottleneck, size: 5, rooms: 4, switching: [cycle, random]}
scale: {rooms: 4}
nu: [0, 1, 3, 7]
lazy: true  # Wall bounces make these chains nearly periodic, which would hide what the rooms do.
seeds: 5
include:
  # A curriculum of N rooms has N(N + 1)/2 turns.
  - {env: {switching: curricular, rooms: 2}, scale: {rooms: 2}, nu: [0, 1, 2, 3]}
