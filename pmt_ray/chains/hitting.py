"""Expected hitting times, and the diameters that are made of them."""

import numpy as np
from scipy import sparse

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.elimination import Elimination, elimination_order
from pmt_ray.chains.limits import MOST_DENSE_STATES, MOST_HITTING_STATES, Skipped, skip_above
from pmt_ray.chains.long_run import Factored, LongRun
from pmt_ray.chains.mdp import FiniteMDP, chain_of, expected_next, uniform_policy
from pmt_ray.chains.optimal import improved

_COLUMNS_AT_ONCE = 64


def hitting_times(long_run: LongRun) -> Vector:
    """The expected steps from state i until j is first reached, at [i, j], for an irreducible chain.

    With N the expected visits before the anchor and m = N·1, that is (N[j, j] − N[i, j])/μ[j] + m[i] − m[j].
    """
    size = len(long_run.chain)
    skip_above(MOST_HITTING_STATES, size)
    assert isinstance(long_run, Factored)
    visits = np.empty((size, size))
    for first in range(0, size, _COLUMNS_AT_ONCE):
        columns = np.eye(size, min(_COLUMNS_AT_ONCE, size - first), -first)
        visits[:, first : first + _COLUMNS_AT_ONCE] = long_run.solver.until_fixed(columns)
    if long_run.stationary.min() < 1e-290:
        raise Skipped("some state is so rare that it takes over 1e290 steps to reach, which is the limit")
    to_anchor = visits.sum(axis=1)
    return (visits.diagonal() - visits) / long_run.stationary + (to_anchor[:, None] - to_anchor)


def marginal_diameter(long_run: LongRun, labels: States) -> float:
    """The hitting diameter of the chain over `labels` that has the same long-run flows."""
    chain, (_, groups) = long_run.chain, np.unique(labels, return_inverse=True)
    skip_above(MOST_HITTING_STATES, count := int(groups.max()) + 1)
    members = sparse.csr_array((np.ones(len(chain)), (np.arange(len(chain)), groups)))
    masses = long_run.stationary @ members
    if masses.min() < 1e-290:
        raise Skipped("some part is so rare that it takes over 1e290 steps to reach, which is the limit")
    matrix = members.T @ sparse.diags_array(long_run.stationary / masses[groups]) @ chain.matrix @ members
    if chain.jump:
        matrix = matrix + chain.jump * np.bincount(groups)[None] / len(chain) * np.ones((count, 1))
    return float(hitting_times(Factored(Chain(sparse.csr_array(matrix), np.zeros(count)))).max())


def best_diameter(mdp: FiniteMDP) -> float:
    """D* of Jaksch, Ortner and Auer: the largest least expected time between two states of a communicating MDP."""
    skip_above(MOST_DENSE_STATES, size := len(mdp.rewards))
    wandering = chain_of(mdp, uniform_policy(mdp))
    order, longest = elimination_order(wandering), 0.0
    bounds = hitting_times(Factored(wandering, order))
    for target in np.argsort(-bounds.max(axis=0)):
        # Policy iteration only lowers the times, so it can stop once they cannot be the largest.
        times, policy, tried = bounds[:, target], np.zeros(size, np.intp), set()
        while times.max() > longest:
            policy = improved(policy, -expected_next(mdp, times), 1e-12 * times)
            if policy.tobytes() in tried:
                longest = float(times.max())
                break
            tried.add(policy.tobytes())
            times = Elimination(chain_of(mdp, policy), np.array([target]), order).until_fixed(np.ones(size))
    return longest
