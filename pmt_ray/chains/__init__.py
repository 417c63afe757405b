"""Exact measures of finite Markov chains and MDPs. docs/reference/chains.md gives the definitions."""
