"""The baselines that keep action values: the paper's four, and Differential Q-learning.

Each is ε-greedy, takes the first of tied actions, and learns from the step just taken. They differ in what follows.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pmt_ray.agents.tabular.counts import Counts, new_counts, record, sample
from pmt_ray.agents.tabular.walk import Walk, below, exploration, kernel, take
from pmt_ray.envs.grid_world import ACTIONS

PLAIN, REPLAY, DYNA, N_STEP, DIFFERENTIAL = range(5)


class QLearner(NamedTuple):
    method: int
    epsilon: float
    lr: float
    batch: int
    discount: float
    eta: float
    values: NDArray[np.float64]  # for each pair
    rate: NDArray[np.float64]  # one entry: the reward rate that Differential Q-learning has learnt
    counts: Counts
    memory: NDArray[np.int32]  # replay's steps as (pair, reward, next state), or Dyna's states in the order first seen
    remembered: NDArray[np.int64]  # one entry: how many of them


def new_q_learner(
    method: int,
    states: int,
    steps: int,
    rng: Generator,
    *,
    epsilon: float,
    lr: float,
    batch: int = 0,
    discount: float = 1.0,
    initial_value: float = 0.0,
    eta: float = 0.0,
    initial_rate: float = 0.0,
) -> QLearner:
    values, rate = np.full(states * ACTIONS, initial_value), np.array([initial_rate])
    counts = new_counts(states, steps if method in (DYNA, N_STEP) else 0)
    memory = np.zeros(({REPLAY: steps, DYNA: states}.get(method, 0), 3), np.int32)
    return QLearner(method, epsilon, lr, batch, discount, eta, values, rate, counts, memory, np.zeros(1, np.int64))


@kernel
def live(learner: QLearner, walk: Walk, rng: Generator) -> None:
    for time in range(len(walk.rewards)):
        state, action = walk.seen[time], exploration(rng, learner.epsilon)
        pair = state * ACTIONS + action if action >= 0 else _greedy_pair(learner.values, state)
        reward, following = take(walk, time, pair % ACTIONS)
        error = _update(learner.values, pair, reward - learner.rate[0], learner.discount, following, learner.lr)
        if learner.method == REPLAY:
            _replay(learner, pair, reward, following, rng)
        elif learner.method == DYNA:
            _plan(learner, pair, reward, following, rng)
        elif learner.method == N_STEP:
            _look_ahead(learner, pair, reward, following, rng)
        elif learner.method == DIFFERENTIAL:  # Wan, Naik and Sutton (2021)
            learner.rate[0] += learner.eta * learner.lr * error


@kernel
def _greedy_pair(values: NDArray[np.float64], state: int) -> int:
    best = state * ACTIONS
    for pair in range(best + 1, best + ACTIONS):
        best = pair if values[pair] > values[best] else best
    return best


@kernel
def _update(values: NDArray[np.float64], pair: int, reward: float, discount: float, following: int, lr: float) -> float:
    """The TD error, after the pair's value has been moved towards reward + discount · max Q(following)."""
    ahead = values[following * ACTIONS]
    for action in range(1, ACTIONS):
        ahead = max(ahead, values[following * ACTIONS + action])
    error = reward + discount * ahead - values[pair]
    values[pair] += lr * error
    return error


@kernel
def _replay(learner: QLearner, pair: int, reward: float, following: int, rng: Generator) -> None:
    """Remember the step, and learn again from `batch` steps that are drawn from all so far."""
    memory, newest = learner.memory, learner.remembered[0]
    memory[newest, 0], memory[newest, 1], memory[newest, 2] = pair, reward, following
    learner.remembered[0] += 1
    for _ in range(learner.batch):
        old = below(rng, newest + 1)
        _update(learner.values, memory[old, 0], float(memory[old, 1]), learner.discount, memory[old, 2], learner.lr)


@kernel
def _plan(learner: QLearner, pair: int, reward: float, following: int, rng: Generator) -> None:
    """Learn from `batch` steps in the model, as Dyna does. Each draws a visited state, then an action tried there."""
    counts = learner.counts
    if _actions_tried(counts, pair // ACTIONS) == 0:
        learner.memory[learner.remembered[0], 0] = pair // ACTIONS
        learner.remembered[0] += 1
    record(counts, pair, reward, following)
    for _ in range(learner.batch):
        state = learner.memory[below(rng, learner.remembered[0]), 0]
        pair = _tried_pair(counts, state, below(rng, _actions_tried(counts, state)))
        reward, following = sample(counts, pair, rng)
        _update(learner.values, pair, reward, learner.discount, following, learner.lr)


@kernel
def _actions_tried(counts: Counts, state: int) -> int:
    tried = 0
    for action in range(ACTIONS):
        tried += counts.pairs[state * ACTIONS + action]["tries"] > 0
    return tried


@kernel
def _tried_pair(counts: Counts, state: int, rank: int) -> int:
    """The pair of action number `rank`, from 0, among those that have been tried in `state`."""
    pair, tried = state * ACTIONS, 0
    for action in range(ACTIONS):
        tried += counts.pairs[state * ACTIONS + action]["tries"] > 0
        pair += tried <= rank
    return pair


@kernel
def _look_ahead(learner: QLearner, pair: int, reward: float, following: int, rng: Generator) -> None:
    """Update the pair a second time, from `batch` greedy steps in the model."""
    record(learner.counts, pair, reward, following)
    total, discount = reward, learner.discount
    for _ in range(learner.batch):
        reward, following = sample(learner.counts, _greedy_pair(learner.values, following), rng)
        total += discount * reward
        discount *= learner.discount
    _update(learner.values, pair, total, discount, following, learner.lr)
