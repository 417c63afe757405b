import numpy as np
import pytest
from scipy.stats import chisquare, geom

from pmt_ray.envs.schedules import RULES, count_covariance, draw_lengths, draw_schedule, task_shares, transition_matrix

MATRIX = ((0.5, 0.5, 0.0), (0.0, 0.2, 0.8), (0.9, 0.0, 0.1))


def draw(switching, visits, num_tasks=3, seed=0):
    return draw_schedule(switching, num_tasks, visits, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("switching", "expected"),
    [("random", np.full((3, 3), 1 / 3)), ("no_repeat", (1 - np.eye(3)) / 2), (MATRIX, np.array(MATRIX))],
)
def test_markov_rules_have_their_transition_matrix(switching, expected):
    tasks = draw(switching, 60_000)
    counts = np.zeros((3, 3))
    np.add.at(counts, (tasks[:-1], tasks[1:]), 1)
    np.testing.assert_allclose(counts / counts.sum(axis=1, keepdims=True), expected, atol=0.015)
    assert not counts[expected == 0].any()


def test_fixed_orders():
    assert draw("cycle", 7).tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert draw("curricular", 9).tolist() == [0, 0, 1, 0, 1, 2, 0, 0, 1]


def test_shuffle_visits_each_task_once_a_round_in_every_order():
    rounds = draw("shuffle", 600).reshape(-1, 3)
    assert (np.sort(rounds) == [0, 1, 2]).all()
    assert len(np.unique(rounds, axis=0)) == 6


@pytest.mark.parametrize("switching", [*RULES, MATRIX])
def test_shares_are_the_long_run_frequencies(switching):
    np.testing.assert_allclose(np.bincount(draw(switching, 60_000)) / 60_000, task_shares(switching, 3), atol=0.01)


@pytest.mark.parametrize("switching", [*RULES, MATRIX])
@pytest.mark.parametrize("visits", [1, 31])
def test_a_longer_schedule_begins_with_the_shorter(switching, visits):
    assert draw(switching, 100)[:visits].tolist() == draw(switching, visits).tolist()


@pytest.mark.parametrize(
    "halves", [[[2]], [[1, 1], [1, 1]], [[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]]], ids=len
)
def test_a_walk_moves_one_place_at_even_odds_and_stays_put_off_an_end(halves):
    expected, size = np.array(halves) / 2, len(halves)
    np.testing.assert_array_equal(transition_matrix("walk", size), expected)
    tasks = draw("walk", 200_000, size)
    counts = np.zeros((size, size, size))
    np.add.at(counts, (tasks[:-2], tasks[1:-1], tasks[2:]), 1)
    for before, now in np.argwhere(expected):  # Where it came from makes no difference.
        np.testing.assert_allclose(counts[before, now] / counts[before, now].sum(), expected[now], atol=0.015)
    assert not counts[:, expected == 0].any()


def test_a_walk_starts_anywhere_alike():
    rng = np.random.default_rng(0)
    firsts = [draw_schedule("walk", 5, 1, rng)[0] for _ in range(3000)]
    assert chisquare(np.bincount(firsts, minlength=5)).pvalue > 0.01


def test_the_covariance_of_a_walks_counts_is_that_of_a_simulation():
    visits = 400
    counts = (draw("walk", 5000 * visits, 4).reshape(-1, visits, 1) == np.arange(4)).sum(axis=1)
    np.testing.assert_allclose(np.cov(counts.T) / visits, count_covariance("walk", 4), atol=0.04)


@pytest.mark.parametrize("size", [1, 2, 3, 10, 200])
def test_a_walk_along_evenly_rising_rates_has_its_closed_form(size):
    # The sum of the rates' excess up to place k is k(k − n)/2. Poisson's equation gives 4/n of their squares, less Var.
    rates = np.arange(size)
    expected = (size**4 - 1) / 30 - (size**2 - 1) / 12
    assert rates @ count_covariance("walk", size) @ rates == pytest.approx(expected)


@pytest.mark.parametrize("tau", [2, 7, 10**7])
def test_lengths_are_geometric_with_mean_tau(tau):
    lengths = draw_lengths(tau, 400_000, np.random.default_rng(0))
    assert lengths.min() >= 1
    assert lengths.mean() == pytest.approx(tau, rel=0.005)
    assert lengths.var() == pytest.approx(tau * (tau - 1), rel=0.02)
    for steps in (1, tau, 3 * tau):
        assert (lengths <= steps).mean() == pytest.approx(geom.cdf(steps, 1 / tau), abs=0.003)
    assert draw_lengths(tau, 9, np.random.default_rng(0)).tolist() == lengths[:9].tolist()


def test_a_mean_of_one_step_leaves_no_choice():
    assert draw_lengths(1, 1000, np.random.default_rng(0)).tolist() == [1] * 1000
