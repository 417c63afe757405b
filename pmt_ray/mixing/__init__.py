"""Mathematics on reward streams. Needs neither Ray nor torch.

These symbols are used throughout:

- ρ is the *reward rate*, the long-run mean reward of a step, and ε is the error allowed in it.
- t_ret is the number of steps from a *start* after which the running mean reward stays within ε of ρ.
- σ² is the *long-run variance*: h times the variance of a mean of h rewards, as h grows.
- A *visit* is a stay in one task, of τ steps. A *trace* is a run of rewards, and a *pool* is a sample of visits.

`return_times` measures t_ret along a trace, and `resampling` from a pool. `trace_rate` gives a trace's ρ an interval.
"""
