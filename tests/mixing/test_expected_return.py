import itertools

import numpy as np
import pytest
from scipy.optimize import brentq

from pmt_ray.envs.schedules import RULES, task_shares
from pmt_ray.mixing import expected_return
from pmt_ray.mixing.expected_return import discount_needed, t_expected
from pmt_ray.mixing.outlook import outlook_of
from pmt_ray.mixing.problem import Problem
from tests.conftest import first_is_quick
from tests.synthetic import STICKY

PERIODIC = ((0, 0.5, 0.5), (1, 0, 0), (1, 0, 0))
CYCLE = ((0, 1, 0), (0, 0, 1), (1, 0, 0))


def both(curves, switching, epsilon):
    curves = np.asarray(curves, float)
    gaps = curves - task_shares(switching, len(curves)) @ curves.mean(axis=1)
    outlook = outlook_of(Problem(switching, len(curves)))
    return t_expected(gaps, outlook, epsilon), discount_needed(gaps, outlook, epsilon)


def literal_futures(switching, size, visits):
    """For each visit that a start can be in: its share, and the chance of each task at each visit from it on."""
    each = np.eye(size)
    if switching in ("cycle", "curricular"):
        order = [task for known in range(size if switching == "cycle" else 1, size + 1) for task in range(known)]
        return [(1 / len(order), each[np.resize(np.roll(order, -place), visits)]) for place in range(len(order))]
    if switching == "shuffle":
        futures = {task: [] for task in range(size)}
        for order, place in itertools.product(itertools.permutations(range(size)), range(size)):
            futures[order[place]].append(np.vstack([each[list(order[place:])], np.full((visits, size), 1 / size)]))
        return [(1 / size, np.mean([future[:visits] for future in own], axis=0)) for own in futures.values()]
    named = {"random": np.full((size, size), 1 / size), "no_repeat": (1 - each) / max(1, size - 1)}
    named["walk"] = (np.eye(size, k=1) + np.eye(size, k=-1) + np.diag(each[0] + each[-1])) / 2
    powers = np.array([each, *itertools.accumulate([np.array(named.get(switching, switching))] * (visits - 1), np.dot)])
    return list(zip(task_shares(switching, size), powers.swapaxes(0, 1), strict=True))


def literal(curves, switching, epsilon, visits):
    """Both measures by their definitions, from every start's expected rewards written out."""
    size, tau = curves.shape
    rate = task_shares(switching, size) @ curves.mean(axis=1)
    futures = [(share / tau, (future @ curves).ravel()) for share, future in literal_futures(switching, size, visits)]
    starts = [(weight, rewards[step:]) for weight, rewards in futures for step in range(tau)]

    def time(rewards):
        return np.flatnonzero([1, *(abs(rewards.cumsum() / np.arange(1, len(rewards) + 1) - rate) > epsilon)])[-1] + 1

    def excess(discount):
        values = [(weight, rewards @ discount ** np.arange(len(rewards))) for weight, rewards in starts]
        return sum(weight * abs((1 - discount) * value - rate) for weight, value in values) - epsilon

    discount = brentq(excess, 0, 1 - 25 / (visits * tau)) if excess(0) > 0 else 0
    return sum(weight * time(rewards) for weight, rewards in starts), discount


@pytest.mark.parametrize("switching", first_is_quick([*RULES, (STICKY,), (PERIODIC,), (CYCLE,)]), ids=str)
@pytest.mark.parametrize(("tau", "epsilon"), first_is_quick([(7, 0.11), (1, 0.07), (7, 0.9), (20, 5)]))
def test_they_equal_their_definitions(switching, tau, epsilon):
    rng = np.random.default_rng(tau)
    curves = rng.normal([[0], [1], [2]], size=(3, tau))
    found, slow = both(curves, switching, epsilon), literal(curves, switching, epsilon, 1500)
    assert found[0] == pytest.approx(slow[0])
    assert 1 - found[1] == pytest.approx(1 - slow[1], rel=1e-4)


@pytest.mark.parametrize(("switching", "size"), [("random", 1), ("shuffle", 1), *itertools.product(RULES, (2, 5))])
def test_with_any_number_of_tasks(switching, size):
    curves = np.random.default_rng(size).normal(size=(size, 4))
    assert both(curves, switching, 0.03) == pytest.approx(literal(curves, switching, 0.03, 1000), rel=1e-5)


@pytest.mark.parametrize(
    ("tau", "size", "epsilon"), [(1000, 3, 0.05), (1000, 3, 1e-9), (10**6, 2, 0.01), (1000, 500, 1e-4)]
)
def test_constant_rates_under_random_follow_the_closed_forms(tau, size, epsilon):
    rates = np.linspace(0, 1, size)
    gap = abs(rates - 0.5).mean()
    time, discount = both(rates[:, None].repeat(tau, axis=1), "random", epsilon)
    assert time == pytest.approx(tau * gap / (2 * epsilon), rel=0.002)
    left = np.arange(1, tau + 1)
    assert gap * -np.expm1(left * np.log(discount)).mean() == pytest.approx(epsilon, rel=0.002)


def test_a_chain_that_seldom_switches_follows_its_closed_form():
    # From either task, h steps are expected to bring (1 − λʰ)/(1 − λ) over the rate, with λ = 1 − 2·10⁻⁷.
    time, discount = both([[1], [-1]], ((1 - 1e-7, 1e-7), (1e-7, 1 - 1e-7)), 0.3)
    assert time == pytest.approx(brentq(lambda h: -np.expm1(-2e-7 * h) / 2e-7 - 0.3 * h, 1, 1e9), rel=1e-4)
    assert (1 - discount) / (1 - discount * (1 - 2e-7)) == pytest.approx(0.3, rel=1e-4)


@pytest.mark.parametrize("size", [2, 3, 12])
@pytest.mark.parametrize("epsilon", [1e-3, 1e-8])
def test_a_matrix_that_cycles_agrees_with_the_rule_far_ahead(size, epsilon):
    curves, matrix = np.random.default_rng(0).normal(size=(size, 5)), np.roll(np.eye(size), 1, axis=1)
    found, rule = both(curves, tuple(map(tuple, matrix)), epsilon), both(curves, "cycle", epsilon)
    assert found[0] == pytest.approx(rule[0], rel=0.05)
    assert 1 - found[1] == pytest.approx(1 - rule[1], rel=1e-4)


def test_rows_that_are_a_little_off_do_not_drift():
    off = tuple(tuple(entry * (1 + 9e-7) for entry in row) for row in STICKY)
    curves = [[0, 1], [2, 2], [5, 3]]
    assert both(curves, off, 1e-8)[0] == pytest.approx(both(curves, STICKY, 1e-8)[0], rel=1e-4)


@pytest.mark.parametrize("switching", ["random", "cycle", "shuffle", STICKY], ids=str)
@pytest.mark.parametrize("rates", [(0, 1, 3), (1, 1, 1)])
def test_a_spread_of_steps_stands_for_all_even_when_rewards_are_periodic(switching, rates, monkeypatch):
    curves = np.add.outer(rates, 10.0 * (np.arange(2000) % 10 == 0))
    whole = both(curves, switching, 0.05)
    monkeypatch.setattr(expected_return, "_MOST_POINTS", 100 * outlook_of(Problem(switching, 3)).rows)
    time, discount = both(curves, switching, 0.05)
    assert (time, 1 - discount) == pytest.approx((whole[0], 1 - whole[1]), rel=0.03)


def test_a_distance_of_exactly_epsilon_is_within():
    assert both([[0.9] * 3, [1.1] * 3], "random", 0.1) == (1, 0)
