from functools import partial

import numpy as np
import pytest
from scipy import sparse, stats

from pmt_ray.agents.tabular import psrl
from pmt_ray.agents.tabular.best_rate import best_rate
from pmt_ray.agents.tabular.catalogue import make_built_in
from pmt_ray.agents.tabular.counts import new_counts, record
from pmt_ray.agents.tabular.life import Life
from pmt_ray.envs.grid_spec import GridSpec


def dense(world, states):
    return sparse.coo_array((world.chances, (world.pairs, world.states)), shape=(4 * states, states)).toarray()


def test_drawn_worlds_have_the_posteriors_marginals():
    counts, rng = new_counts(states=3, steps=4), np.random.default_rng(0)
    for reward, following in [(1.0, 2), (0.0, 2), (0.0, 2), (0.0, 0)]:
        record(counts, 5, reward, following)
    worlds = [psrl.draw(counts, 0.9, rng) for _ in range(1500)]
    moves, rewards = np.array([dense(world, 3) for world in worlds]), np.array([world.rewards for world in worlds])
    assert moves.sum(axis=2) == pytest.approx(1)
    for drawn, beta in [
        (moves[:, 5, 2], (3.3, 1.6)),
        (moves[:, 5, 0], (1.3, 3.6)),
        (rewards[:, 5], (1.45, 3.45)),
        (rewards[:, 0], (0.45, 0.45)),
    ]:
        assert stats.kstest(drawn, stats.beta(*beta).cdf).pvalue > 0.01
    # An untried pair. Its least shares are not split, so compare moments.
    assert (moves[:, 0, 1].mean(), moves[:, 0, 1].var()) == pytest.approx(stats.beta(0.3, 0.6).stats(), rel=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_the_policy_is_as_good_as_the_best_of_all(seed):
    world, policy = psrl.draw(new_counts(4, 0), 1.0, np.random.default_rng(seed)), np.zeros(4, np.int64)
    psrl.solve(world, policy)

    def rate(actions):
        pairs = 4 * np.arange(4) + actions
        return np.linalg.solve((np.eye(4) - dense(world, 4)[pairs] + 1).T, np.ones(4)) @ world.rewards[pairs]

    assert rate(policy) > max(map(rate, np.ndindex(4, 4, 4, 4))) - psrl.TOLERANCE


def test_it_ends_near_the_best_rate_without_random_actions():
    spec = GridSpec(family="spatial", size=5)
    life = Life(spec, partial(make_built_in, "psrl", {"prior": 0.1}), 60_000, 0, 0)
    life.run_to(30_000)
    early = life.reward
    life.run_to(60_000)
    assert (life.reward - early) / 30_000 == pytest.approx(best_rate(spec, 0, 0), rel=0.05)
