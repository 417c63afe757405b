# Example C.3: rooms that change every τ = 2·size^exponent steps. The clock is part of the state, so the chain is
# periodic, and the Cesàro time stands in for t_mix.
kind: chain
env: {family: passive, size: 3, rooms: 2, exponent: 1}
scale: [{exponent: 0.5}, {rooms: 4}]
nu: [0, 1, 2, 3, 4]
seeds: 5
