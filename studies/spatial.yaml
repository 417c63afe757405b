# Example C.1: one room that grows. The paper bounds its diameter by |S|^½.
kind: chain
env: {family: spatial, size: 5}
scale: {size: 5}
nu: [0, 1, 2, 3, 4, 5]
policy: [optimal, uniform]
seeds: 5
