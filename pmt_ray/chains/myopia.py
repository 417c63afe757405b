"""The paper's myopic bias (section 5) as numbers."""

import numpy as np

from pmt_ray.chains.chain import Vector
from pmt_ray.chains.elimination import elimination_order
from pmt_ray.chains.limits import MOST_STEPPING_WORK, skip_above
from pmt_ray.chains.long_run import Factored, LongRun
from pmt_ray.chains.mdp import FiniteMDP, chain_of, expected_next, uniform_policy

DISCOUNT = 0.99
IMPROVEMENT_STEPS = 40
_MOST_IMPROVED_STATES = 20_000
_LONGEST_ESTIMATE = 10**4


def estimate_errors(long_run: LongRun) -> list[dict[str, float]]:
    """How far the expected average of h steps is from ρ: from the worst start, and on average over μ."""
    chain = long_run.chain
    longest = max(1, min(_LONGEST_ESTIMATE, MOST_STEPPING_WORK // chain.work_per_step))
    horizons = set(np.round(np.logspace(0, 4, 41)).astype(int).tolist())
    term, total, rows = chain.rewards - long_run.gain(chain.rewards), np.zeros(len(chain)), []
    for steps in range(1, longest + 1):
        total, term = total + term, chain.apply(term)
        if steps in horizons:
            errors = abs(total) / steps
            rows.append({"h": steps, "worst_error": errors.max(), "mean_error": long_run.stationary @ errors})
    return rows


def improvement_run(mdp: FiniteMDP, backups: int) -> list[dict[str, float]]:
    """Greedy steps from the uniform policy, each on values that have had only `backups` more discounted backups.

    `transient` is the mean of those values, and `greedy_gain` what the step alone added to it. As the values start
    at their floor, neither can fall (Puterman, section 6.5). `limiting` is the policy's exact reward rate, which
    can.
    """
    skip_above(_MOST_IMPROVED_STATES, size := len(mdp.rewards))
    policy, values = uniform_policy(mdp), np.full(size, mdp.rewards.min() / (1 - DISCOUNT))
    order, greedy_gain, rows = elimination_order(chain_of(mdp, policy)), 0.0, []
    for step in range(IMPROVEMENT_STEPS + 1):
        chain = chain_of(mdp, policy)
        for _ in range(backups):
            values = chain.rewards + DISCOUNT * chain.apply(values)
        rate = np.average(Factored(chain, order).gain(chain.rewards), weights=mdp.start)
        rows.append({"step": step, "transient": values.mean(), "greedy_gain": greedy_gain, "limiting": rate})
        by_action = mdp.rewards + DISCOUNT * expected_next(mdp, values)
        shortfall = by_action.max(axis=1, keepdims=True) - by_action
        greedy_gain, policy = float((policy * shortfall).sum(axis=1).mean()), _even_over(shortfall, abs(by_action))
    return rows


def _even_over(shortfall: Vector, scale: Vector) -> Vector:
    """Tied actions share the probability, so that no direction is favoured where nothing is known yet."""
    tied = shortfall <= 1e-12 * scale
    return tied / tied.sum(axis=1, keepdims=True)
