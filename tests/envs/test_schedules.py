import numpy as np
import pytest

from pmt_ray.envs.schedules import RULES, draw_schedule, task_shares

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
