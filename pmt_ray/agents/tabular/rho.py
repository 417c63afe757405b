"""ρ-learning (Algorithms 2 and 3): at one state, take the action that gives the model's policy the best reward rate.

Let a pair have the counts C over next states, the weight N (their sum, with the prior) and the mean reward r. With the
bias h normalised to sum to zero, the flat prior drops out of Bellman's equation, and the policy's pairs give

    N h[s] − C·h + N ρ = N r    for each state s,

a sparse system M x = b in x = (h, ρ). Let g be column s of M⁻¹. Replacing equation s by m·x = c moves x by exactly

    g (c − m·x) / (m·g),

so an action is scored without a solve. Both m·g and g's entry for ρ are positive: only an action whose *surplus*
c − m·x is positive can raise ρ, and most of the time none is, and g is not needed.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.agents.tabular.counts import END, Counts, mean_reward, new_counts, record, weight
from pmt_ray.agents.tabular.inverse import Inverse, change_row, new_inverse, open_row, restart
from pmt_ray.agents.tabular.walk import Walk, below, exploration, kernel, take
from pmt_ray.compiled import compiled
from pmt_ray.envs.grid_world import ACTIONS

# Actions whose advantages are this close are tied, and the first is taken, so that rounding decides nothing.
_TIE = 1e-9
# A fresh inverse costs about as much as three updates for each state.
_UPDATES_FOR_EACH_STATE = 100


class RhoLearner(NamedTuple):
    epsilon: float
    batch: int  # 0 for the on-policy form
    counts: Counts
    policy: NDArray[np.int64]
    inverse: Inverse
    solution: NDArray[np.float64]  # x
    column: NDArray[np.float64]  # g
    change: NDArray[np.float64]
    updates: NDArray[np.int64]  # one entry: how many since the last fresh inverse


def new_rho_learner(states: int, steps: int, rng: Generator, epsilon: float, batch: int = 0) -> RhoLearner:
    counts, policy, vectors = new_counts(states, steps), rng.integers(ACTIONS, size=states), np.zeros((3, states + 1))
    solution, column, change = vectors
    learner = RhoLearner(
        epsilon, batch, counts, policy, new_inverse(states + 1), solution, column, change, np.zeros(1, np.int64)
    )
    _refactorise(learner)
    return learner


@compiled
def live(learner: RhoLearner, walk: Walk, rng: Generator) -> None:
    counts, policy, solution = learner.counts, learner.policy, learner.solution
    for time in range(len(walk.rewards)):
        state, action = walk.seen[time], exploration(rng, learner.epsilon)
        if action < 0:
            if learner.batch == 0 and _may_change(counts, solution, state, policy[state]):
                _improve(learner, state)
            action = policy[state]
        reward, following = take(walk, time, action)
        record(counts, state * ACTIONS + action, reward, following)
        if action == policy[state]:
            _count_step(learner, state, following)
        for _ in range(learner.batch):
            state = below(rng, counts.states)
            if _may_change(counts, solution, state, policy[state]):
                _improve(learner, state)
        if learner.updates[0] >= _UPDATES_FOR_EACH_STATE * counts.states:
            _refactorise(learner)


@kernel
def _left_side(counts: Counts, pair: int, vector: NDArray[np.float64]) -> float:
    """m·vector, for the pair's equation."""
    total, entry = weight(counts, pair) * (vector[pair // ACTIONS] + vector[-1]), counts.pairs[pair]["first"]
    while entry != END:
        total -= counts.entries[entry]["count"] * vector[counts.entries[entry]["state"]]
        entry = counts.entries[entry]["next"]
    return total


@kernel
def _advantage(counts: Counts, pair: int, solution: NDArray[np.float64]) -> float:
    """The pair's surplus, divided by its weight N."""
    return mean_reward(counts, pair) - _left_side(counts, pair, solution) / weight(counts, pair)


@kernel
def _may_change(counts: Counts, solution: NDArray[np.float64], state: int, current: int) -> bool:
    """Whether any action is better than the current one, or tied with it and earlier."""
    for action in range(ACTIONS):
        least = -_TIE if action < current else _TIE
        if action != current and _advantage(counts, state * ACTIONS + action, solution) > least:
            return True
    return False


@compiled
def _improve(learner: RhoLearner, state: int) -> None:
    """Give `state` the action that raises ρ the most."""
    counts, current = learner.counts, learner.policy[state]
    place = open_row(learner.inverse, state, learner.column)
    best, best_gain = current, -np.inf
    for action in range(ACTIONS):
        pair = state * ACTIONS + action
        advantage = 0.0 if action == current else _advantage(counts, pair, learner.solution)
        advantage = advantage if abs(advantage) > _TIE else 0.0
        scale = weight(counts, pair) / _left_side(counts, pair, learner.column)
        if (advantage - _TIE) * scale > best_gain:
            best, best_gain = action, advantage * scale
    if best != current:
        learner.policy[state] = best
        _switch_row(learner, state, place)


@kernel
def _switch_row(learner: RhoLearner, state: int, place: int) -> None:
    """Replace the state's equation by that of its new action."""
    counts, base, change = learner.counts, learner.inverse.base, learner.change
    pair = state * ACTIONS + learner.policy[state]
    total, entry = weight(counts, pair), counts.pairs[pair]["first"]
    for index in range(len(change)):
        change[index] = total * (base[state, index] + base[-1, index]) - learner.inverse.changes[place, index]
    change[state] -= 1
    while entry != END:
        count, row = counts.entries[entry]["count"], base[counts.entries[entry]["state"]]
        for index in range(len(change)):
            change[index] -= count * row[index]
        entry = counts.entries[entry]["next"]
    _settle(learner, state, place)


@compiled(inline="always")
def _count_step(learner: RhoLearner, state: int, following: int) -> None:
    """Update the state's equation for one more count, which adds h[state] − h[following] + ρ to its left side."""
    place, base = open_row(learner.inverse, state, learner.column), learner.inverse.base
    here, there, rate, change = base[state], base[following], base[-1], learner.change
    for index in range(len(change)):
        change[index] = here[index] - there[index] + rate[index]
    _settle(learner, state, place)


@kernel
def _settle(learner: RhoLearner, state: int, place: int) -> None:
    """Bring x and M⁻¹ up to date with the open row."""
    counts, solution, column = learner.counts, learner.solution, learner.column
    pair = state * ACTIONS + learner.policy[state]
    shift = _advantage(counts, pair, solution) * weight(counts, pair) / _left_side(counts, pair, column)
    for index in range(len(solution)):
        solution[index] += shift * column[index]
    change_row(learner.inverse, place, learner.change)
    learner.updates[0] += 1


@compiled
def _refactorise(learner: RhoLearner) -> None:
    """Build M and b from the counts and solve afresh, which clears the rounding that updates have piled up."""
    counts, size = learner.counts, len(learner.solution)
    matrix, right_side = np.zeros((size, size)), np.zeros(size)
    for state in range(counts.states):
        pair = state * ACTIONS + learner.policy[state]
        matrix[state, state] = matrix[state, -1] = weight(counts, pair)
        matrix[-1, state], right_side[state] = 1.0, weight(counts, pair) * mean_reward(counts, pair)
        entry = counts.pairs[pair]["first"]
        while entry != END:
            matrix[state, counts.entries[entry]["state"]] -= counts.entries[entry]["count"]
            entry = counts.entries[entry]["next"]
    restart(learner.inverse, matrix)
    np.dot(learner.inverse.base, right_side, learner.solution)
    learner.updates[0] = 0
