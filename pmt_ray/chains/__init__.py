"""Exact measures of finite Markov chains and MDPs. docs/reference/chains.md gives the definitions.

P is a chain's transition matrix, r its reward in each state, μ its stationary distribution, and ρ = μ·r its *gain*, or
reward rate. `measures` calls on the other modules for a chain, and `policies` for an MDP.
"""
