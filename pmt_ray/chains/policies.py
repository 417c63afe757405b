"""The measures of an MDP under a policy."""

from typing import Any

import numpy as np

from pmt_ray.chains.chain import Vector
from pmt_ray.chains.graph import recurrent_classes
from pmt_ray.chains.hitting import best_diameter
from pmt_ray.chains.limits import Skipped
from pmt_ray.chains.mdp import FiniteMDP, chain_of, given_policy, on_states, uniform_policy
from pmt_ray.chains.measures import Measures, Question, measure_chain
from pmt_ray.chains.optimal import optimal_policy

POLICIES = ("optimal", "uniform", "epsilon_greedy")


def measure_mdp(mdp: FiniteMDP, policy: Any, exploration: float, lazy: bool, question: Question) -> Measures:
    """Every measure of the chain that `policy` makes of the MDP, and D*. `policy` is one of POLICIES, or an array."""
    result = Measures()
    result.values["num_states"] = len(mdp.rewards)
    chances = result.attempt("The optimal policy, and its measures", lambda: _chances(mdp, policy, exploration))
    if chances is not None:
        chain = chain_of(mdp, chances)
        result = measure_chain(chain.lazy() if lazy else chain, question)
    result.values["policy"] = chances
    # Resting half the time doubles every hitting time.
    result.put("best_diameter", lambda: (1 + lazy) * best_diameter(_communicating_part(mdp)))
    return result


def _chances(mdp: FiniteMDP, policy: Any, exploration: float) -> Vector:
    if not isinstance(policy, str):
        return given_policy(mdp, policy)
    if policy == "uniform" or mdp.rewards.shape[1] == 1:
        return uniform_policy(mdp)
    best = np.eye(mdp.rewards.shape[1])[optimal_policy(mdp)]
    return best if policy == "optimal" else (1 - exploration) * best + exploration * uniform_policy(mdp)


def _communicating_part(mdp: FiniteMDP) -> FiniteMDP:
    """The states to which an agent can always come back."""
    classes, states = recurrent_classes(chain_of(mdp, uniform_policy(mdp)), mdp.start)
    if classes > 1:
        raise Skipped(f"it is infinite: the MDP has {classes:,} parts that no policy joins")
    return on_states(mdp, states)
