"""Exact measures of finite Markov chains and MDPs. docs/chains.md gives the definitions."""
