"""Each exact measure, written as its definition reads, for small dense chains."""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path


def random_chain(seed, most_states=8):
    """Irreducible, with some steps impossible and some rare. It may be periodic."""
    rng = np.random.default_rng(seed)
    size = rng.integers(2, most_states + 1)
    weights = rng.random((size, size)) ** 3 * (rng.random((size, size)) < rng.choice([0.1, 0.4, 1]))
    ring = rng.permutation(size)
    weights[ring, np.roll(ring, 1)] += rng.uniform(0.03, 1, size)
    return weights / weights.sum(axis=1, keepdims=True), rng.normal(size=size)


def random_mdp(seed):
    """Sparse enough that many of its policies have several recurrent classes."""
    rng = np.random.default_rng(seed)
    size, actions = rng.integers(2, 6), rng.integers(2, 4)
    weights = np.eye(size)[rng.integers(size, size=(size, actions))]
    weights += rng.random(weights.shape) * (rng.random(weights.shape) < 0.2)
    return weights / weights.sum(axis=2, keepdims=True), rng.integers(0, 5, (size, actions)).astype(float)


def limit(matrix):
    """The limit of the averages of the powers, for any chain, or for each of a stack."""
    result = (matrix + np.eye(matrix.shape[-1])) / 2
    for _ in range(50):
        result = result @ result
        result /= result.sum(axis=-1, keepdims=True)
    return result


def distance(rows, stationary):
    return abs(rows - stationary).sum(axis=1).max() / 2


def mixing_time(matrix, stationary, epsilon):
    rows = np.eye(len(stationary))
    for steps in itertools.count():
        if distance(rows, stationary) <= epsilon:
            return steps
        rows = matrix @ rows


def cesaro_time(matrix, stationary, epsilon):
    rows, total = np.eye(len(matrix)), 0
    for steps in itertools.count(1):
        rows = rows @ matrix
        total = total + rows
        if distance(total / steps, stationary) <= epsilon:
            return steps


def return_time(matrix, rewards, epsilon, horizon):
    gain, total, last_miss = limit(matrix) @ rewards, 0, 0
    for steps in range(1, horizon):
        total, rewards = total + rewards, matrix @ rewards
        if abs(total / steps - gain).max() > epsilon:
            last_miss = steps
    return last_miss + 1


def bias(matrix, rewards):
    projection = limit(matrix)
    return np.linalg.solve(np.eye(len(matrix)) - matrix + projection, rewards - projection @ rewards)


def hitting_times(matrix):
    size, times = len(matrix), np.zeros(matrix.shape)
    for target in range(size):
        rest = np.delete(np.arange(size), target)
        times[rest, target] = np.linalg.solve(np.eye(size - 1) - matrix[np.ix_(rest, rest)], np.ones(size - 1))
    return times


def graph_diameter(matrix):
    return shortest_path(matrix > 0, directed=False, unweighted=True).max()


def bottleneck_ratio(matrix, stationary):
    masks = map(np.array, itertools.product([False, True], repeat=len(matrix)))
    regions = [inside for inside in masks if 0 < stationary[inside].sum() <= 0.5 + 1e-12]
    return min(stationary[r] @ matrix[np.ix_(r, ~r)].sum(axis=1) / stationary[r].sum() for r in regions)


def best_gains(transitions, rewards):
    size, actions = rewards.shape
    chosen = np.arange(size), np.array(list(itertools.product(range(actions), repeat=size)))
    return np.einsum("pst,pt->ps", limit(transitions[chosen]), rewards[chosen]).max(axis=0)


def best_diameter(transitions):
    """Value iteration on the steps to each target."""
    times = np.zeros((len(transitions), len(transitions)))
    while True:
        earlier, times = times, (1 + transitions @ times).min(axis=1)
        np.fill_diagonal(times, 0)
        if abs(times - earlier).max() < 1e-11:
            return times.max()


def ring(size, forward=0.25, backward=0.25):
    """As a sparse matrix."""
    step = sparse.csr_array((np.ones(size), (np.arange(size), np.roll(np.arange(size), -1))))
    return (1 - forward - backward) * sparse.eye_array(size) + forward * step + backward * step.T
