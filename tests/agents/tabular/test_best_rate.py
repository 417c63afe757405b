import numpy as np
import pytest
from scipy.optimize import linprog

from pmt_ray.agents.tabular.best_rate import _heading, best_rate
from pmt_ray.envs.grid_model import exact_model, rooms_and_sites
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world


def best_of_all_policies(model):
    """The linear program over the long-run shares of state and action."""
    states = len(model.rewards)
    balance = np.repeat(np.eye(states), 4, axis=1) - model.transitions.toarray().T
    equations = np.vstack([balance, np.ones(4 * states)])
    return -linprog(-model.rewards.ravel(), A_eq=equations, b_eq=np.arange(states + 1) == states).fun


@pytest.mark.parametrize("repeat", range(4))
@pytest.mark.parametrize(
    "env",
    [
        {"family": "spatial", "size": 6},
        {"family": "bottleneck", "size": 3, "rooms": 1},
        *({"family": "bottleneck", "size": 3, "rooms": 4, "switching": s} for s in ("cycle", "random", "curricular")),
    ],
)
def test_without_a_clock_no_policy_does_better(env, repeat):
    spec = GridSpec(**env)
    assert best_rate(spec, 0, repeat) == pytest.approx(best_of_all_policies(exact_model(draw_world(spec, 0, repeat))))


@pytest.mark.parametrize("repeat", range(3))
def test_with_a_clock_it_is_the_rate_of_the_whole_chain(repeat):
    spec = GridSpec(family="passive", size=4, rooms=3, exponent=1.2)
    world = draw_world(spec, 0, repeat)
    model, states = exact_model(world), np.arange(spec.num_states)
    policy = [_heading(4, world.goals[room])[1][cell] for room, cell in zip(*rooms_and_sites(world), strict=True)]
    chain = model.transitions[4 * states + policy].toarray()
    stationary = np.linalg.solve((np.eye(len(chain)) - chain + 1).T, np.ones(len(chain)))
    assert best_rate(spec, 0, repeat) == pytest.approx(stationary @ model.rewards[states, policy], rel=1e-10)
    assert best_rate(spec, 0, repeat) < best_of_all_policies(model)


def test_a_room_that_lasts_almost_for_ever_is_a_spatial_world():
    endless = GridSpec(family="passive", size=5, rooms=1, exponent=18)
    assert best_rate(endless, 3, 0) == pytest.approx(best_rate(GridSpec(family="spatial", size=5), 3, 0), rel=1e-3)
