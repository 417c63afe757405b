import numpy as np
import pytest

from pmt_ray.agents.tabular import inverse, rho
from pmt_ray.agents.tabular.walk import new_walk
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world
from tests.agents.tabular.twins import LiteralRho
from tests.agents.tabular.walking import in_lockstep
from tests.conftest import first_is_quick

ROUNDING = 1e-11


class Examiner(LiteralRho):
    """Takes the fast learner's action wherever the literal solves find it as good as any, and counts real choices."""

    choices = 0

    def improve(self, state):
        rates, picked = self.rates(state), self.fast.policy[state]
        self.choices += rates.max() > rates[self.policy[state]] + 1000 * ROUNDING
        self.policy[state] = picked if rates[picked] > rates.max() - ROUNDING else rates.argmax()


@pytest.mark.parametrize(
    ("name", "settings", "env"),
    first_is_quick(
        [
            ("on_policy_rho", {"epsilon": 0.1}, {"family": "spatial", "size": 5}),
            ("on_policy_rho", {"epsilon": 0.0}, {"family": "passive", "size": 4, "rooms": 3}),
            ("on_policy_rho", {"epsilon": 0.2}, {"family": "bottleneck", "size": 4, "rooms": 3, "switching": "random"}),
            ("off_policy_rho", {"epsilon": 0.1, "batch": 1}, {"family": "passive", "size": 4, "rooms": 2}),
            ("off_policy_rho", {"epsilon": 0.1, "batch": 2}, {"family": "bottleneck", "size": 4, "rooms": 3}),
        ]
    ),
)
def test_every_action_is_optimal_under_literal_solves(name, settings, env):
    for learner, twin in in_lockstep(name, settings, Examiner, GridSpec(**env), 5500):
        assert (learner.policy == twin.policy).all()
    assert twin.choices > 50
    assert learner.solution[-1] == pytest.approx(twin.rate(twin.policy), abs=ROUNDING)


def test_the_solution_has_not_drifted_when_it_is_next_refactorised():
    spec, rng = GridSpec(family="passive", size=5, rooms=8, exponent=3), np.random.default_rng(0)
    learner = rho.new_rho_learner(spec.num_observations, 14_000, rng, epsilon=0.1, batch=5)
    rho.live(learner, new_walk(draw_world(spec, 0), 0, rng.random((14_000, 2))), rng)
    updated = learner.solution.copy()
    assert learner.updates[0] > 70 * spec.num_observations
    rho._refactorise(learner)
    assert updated == pytest.approx(learner.solution, abs=1e-10)


@pytest.mark.parametrize("size", [3, 28, 70])
def test_the_delayed_inverse_equals_a_fresh_one(size):
    rng = np.random.default_rng(size)
    matrix, column = rng.normal(size=(size, size)) + 2 * size * np.eye(size), np.empty(size)
    inverse.restart(delayed := inverse.new_inverse(size), matrix)
    for row in rng.integers(size, size=300):
        place = inverse.open_row(delayed, row, column)
        assert column == pytest.approx(np.linalg.inv(matrix)[:, row], abs=1e-13)
        matrix[row] += (change := rng.normal(size=size) / 4)
        inverse.change_row(delayed, place, change @ delayed.base)
