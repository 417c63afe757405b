"""The grid worlds and Gymnasium's toy-text environments, against their exact models."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx  # noqa: PT013
from quantecon import MarkovChain
from scipy import stats

from pmt_ray import FiniteMDP, InputError, exact_measures, finite_mdp
from pmt_ray.chains.mdp import chain_of
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world
from tests.chains import twins

WORLDS = {
    "spatial": ("Spatial", {"size": 4}),
    "cycle": ("Bottleneck", {"size": 3, "rooms": 3}),
    "random": ("Bottleneck", {"size": 3, "rooms": 3, "switching": "random"}),
    "curricular": ("Bottleneck", {"size": 3, "rooms": 3, "switching": "curricular"}),
    "passive": ("Passive", {"size": 3, "rooms": 2, "exponent": 1}),
}


def make(name, **more):
    family, keys = WORLDS[name]
    return gym.make(f"pmt_ray.envs:pmt/{family}-v0", **keys | more)


def simulate(env, policy, steps):
    """Rows of state, action, reward and next state. An episode's end leads to a reset."""
    rng, rows = np.random.default_rng(0), []
    observation, info = env.reset(seed=0)
    for draw in rng.random(steps):
        state = info.get("state", observation)
        action = int(np.searchsorted(policy[state].cumsum(), draw))
        observation, reward, ended, _, info = env.step(action)
        if ended:
            observation, info = env.reset()
        rows.append((state, action, reward, info.get("state", observation)))
    return np.array(rows, int).T


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WORLDS, "FrozenLake-v1", "Taxi-v3", "CliffWalking-v1"])
def test_simulation_agrees_with_the_exact_model(name):
    env = (make(name) if name in WORLDS else gym.make(name)).unwrapped
    mdp, found = finite_mdp(env), exact_measures(env, policy="epsilon_greedy", exploration=0.3)
    states, actions, rewards, following = simulate(env, found["policy"], 30_000)

    counts = np.zeros(mdp.transitions.shape)
    np.add.at(counts, (states * mdp.rewards.shape[1] + actions, following), 1)
    expected = counts.sum(axis=1, keepdims=True) * mdp.transitions.toarray()
    assert counts[expected == 0].sum() == 0
    common = expected > 3
    assert stats.chi2.sf(((counts - expected)[common] ** 2 / expected[common]).sum(), common.sum()) > 1e-3
    assert rewards.mean() == approx(found["gain"], abs=4 * stats.sem(rewards.reshape(30, -1).mean(axis=1)))

    (stationary,) = MarkovChain(chain_of(mdp, found["policy"]).dense()).stationary_distributions
    np.testing.assert_allclose(found["stationary"], stationary, rtol=1e-9)


def test_walls_bounce_moves_slip_and_the_goal_restarts():
    env = make("spatial").unwrapped
    env.world = env.world._replace(goals=np.array([6]))  # row 1, column 2
    mdp = finite_mdp(env)
    up_from_corner, right_to_goal = mdp.transitions[[0, 5 * 4 + 3]].toarray().reshape(2, 4, 4)
    assert up_from_corner[:2, :2] == approx(np.array([[0.01, 0.02], [0.97, 0]]))
    restarts = np.outer([1, 0, 1, 1], [1, 1, 0, 1]) / 9
    slips = np.isin(np.arange(16), [1, 4, 5, 9]).reshape(4, 4)
    assert right_to_goal == approx(0.96 * restarts + 0.01 * slips)
    assert mdp.rewards[5] == approx([0.01, 0.01, 0.01, 0.96])


@pytest.mark.parametrize(("name", "order"), [("cycle", [0, 1, 2]), ("curricular", [0, 0, 1, 0, 1, 2])])
def test_rooms_come_in_order_and_the_agent_keeps_its_cell(name, order):
    env, rng, rooms = make(name), np.random.default_rng(0), [0]
    env.reset(seed=0)
    while len(rooms) < 3 * len(order):
        observation, reward, *_ = env.step(rng.integers(4))
        if reward:
            assert observation % 9 == env.unwrapped.world.goals[rooms[-1]]
            rooms.append(observation // 9)
    assert rooms == 3 * order


def test_a_passive_room_lasts_tau_steps_whatever_the_agent_does():
    env = make("passive")
    rooms = [env.reset(seed=0)[0] // 9] + [env.step(step % 4)[0] // 9 for step in range(23)]
    assert rooms == 2 * ([0] * 6 + [1] * 6)
    found = exact_measures(env, region=np.arange(108) < 54)
    assert (found["period"], found["t_mix"], found["residence_time"]) == approx((12, np.inf, 6))


@pytest.mark.parametrize(("family", "cells"), [("passive", [1, 2, 3, 5, 6, 7]), ("bottleneck", list(range(9)))])
def test_goals_are_uniform_over_the_cells_allowed(family, cells):
    counts = np.bincount(draw_world(GridSpec(family=family, size=3, rooms=5000), seed=0).goals)
    assert np.flatnonzero(counts).tolist() == cells
    assert stats.chisquare(counts[cells]).pvalue > 1e-3


@pytest.mark.parametrize("name", WORLDS)
def test_environments_pass_gymnasiums_checks_and_render(name):
    check_env(make(name, render_mode="rgb_array").unwrapped)
    env = make(name, render_mode="ansi")
    room, cell = divmod(env.reset(seed=1)[0], env.unwrapped.grid.size**2)
    row, column = divmod(cell, env.unwrapped.grid.size)
    assert (room, env.render().splitlines()[row + 1][column + 1], env.render().count("A")) == (0, "A", 1)


def test_the_best_diameter_of_a_grid_world_equals_value_iteration():
    mdp = finite_mdp(make("cycle"))
    kept = np.flatnonzero(exact_measures(mdp, policy="uniform")["stationary"])
    transitions = mdp.transitions.toarray().reshape(27, 4, 27)[kept][:, :, kept]
    assert exact_measures(mdp)["best_diameter"] == approx(twins.best_diameter(transitions))


def test_cliff_walking_and_a_firm_lake_have_their_shortest_paths():
    lake = exact_measures(gym.make("FrozenLake-v1", is_slippery=False))
    assert (lake["gain"], lake["period"]) == approx((1 / 6, 6))
    cliff_edge = [2] * 36 + [0] * 12
    cliff_edge[24:35] = [1] * 11
    assert exact_measures("CliffWalking-v1", policy=cliff_edge)["period"] == 13


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: finite_mdp("Blackjack-v1"), "no table of transitions"),
        (lambda: finite_mdp("FrozenLak-v1"), "FrozenLake"),
        (lambda: finite_mdp(make("passive", exponent=15)), "the limit is 1,000,000"),
        (lambda: make("spatial", rooms=3), "rooms does not apply to spatial"),
        (lambda: make("cycle", size=1), "size: 1 is not allowed"),
        (lambda: exact_measures([[0.5, 0.5], [1]]), "row 1"),
        (lambda: exact_measures(np.eye(2), [1, 2, 3]), "rewards has the shape"),
        (lambda: exact_measures(np.eye(2), epsilon=0), "epsilon: 0"),
        (lambda: exact_measures(np.eye(2), region=[2]), "from 0 to 1"),
        (lambda: exact_measures("FrozenLake-v1", policy=[4] * 16), "state 0 has the action 4"),
        (lambda: exact_measures("FrozenLake-v1", policy="best"), "policy: 'best'"),
        (lambda: FiniteMDP(np.ones((2, 3, 2)) * [[[0.5]], [[0.4]]], [0, 0]), "state 1, action 0 sums to 0.8"),
        (lambda: FiniteMDP(np.ones((3, 2, 2)) / 2, [0, 0]), r"Give \(S, A, S\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
