"""The policy with the highest reward rate from every state, by multichain policy iteration (Puterman, section 9.2)."""

import numpy as np
from numpy.typing import NDArray

from pmt_ray.chains.chain import Vector
from pmt_ray.chains.elimination import elimination_order
from pmt_ray.chains.limits import MOST_STEPPING_WORK
from pmt_ray.chains.long_run import Factored
from pmt_ray.chains.mdp import FiniteMDP, chain_of, expected_next, uniform_policy


def optimal_policy(mdp: FiniteMDP) -> NDArray:
    """An action for each state. Of tied actions it takes the first that it meets."""
    policy, tried = _first_guess(mdp), set()
    order, scale = elimination_order(chain_of(mdp, uniform_policy(mdp))), abs(mdp.rewards).max()
    while policy.tobytes() not in tried:
        tried.add(policy.tobytes())
        chain = chain_of(mdp, policy)
        long_run = Factored(chain, order)
        gains = expected_next(mdp, np.array(long_run.gain(chain.rewards)))
        better = improved(policy, gains, 1e-13 * scale)
        if np.array_equal(better, policy):
            bias, keeps_gain = long_run.bias(chain.rewards), _near_best(gains, 1e-13 * scale)
            values = np.where(keeps_gain, mdp.rewards + expected_next(mdp, bias), -np.inf)
            better = improved(policy, values, 1e-10 * scale + 1e-14 * abs(bias).max())
        policy = better
    return policy


def improved(policy: NDArray, values: Vector, tolerance: float | Vector) -> NDArray:
    """The policy that is greedy on `values`. Where its present action is as good as the best, that stays."""
    near_best = _near_best(values, tolerance)
    return np.where(near_best[np.arange(len(policy)), policy], policy, near_best.argmax(axis=1))


def _near_best(values: Vector, tolerance: float | Vector) -> NDArray[np.bool_]:
    return values >= (values.max(axis=1) - tolerance)[:, None]


def _first_guess(mdp: FiniteMDP) -> NDArray:
    """A policy to start from, by value iteration. An arbitrary one may never reach a distant reward."""
    values, policy = np.zeros(len(mdp.rewards)), np.zeros(len(mdp.rewards), np.intp)
    for step in range(min(2000, MOST_STEPPING_WORK // mdp.transitions.nnz)):
        by_action = mdp.rewards + expected_next(mdp, values)
        values = np.maximum.reduce(list(by_action.T))
        if step % 20 == 0:
            earlier, policy = policy, improved(policy, by_action, 1e-12 * abs(values))
            if step and np.array_equal(earlier, policy):
                break
    return policy
