import numpy as np
import pytest
from scipy.stats import chisquare

from pmt_ray.agents.tabular.counts import new_counts, record, sample
from pmt_ray.envs.grid_spec import GridSpec
from tests.agents.tabular import twins
from tests.agents.tabular.walking import in_lockstep
from tests.conftest import first_is_quick

USUAL = {"epsilon": 0.35, "lr": 0.3, "discount": 0.99}


@pytest.mark.parametrize(
    "env",
    first_is_quick(
        [
            {"family": "bottleneck", "size": 3, "rooms": 3, "switching": "random"},
            {"family": "passive", "size": 4, "rooms": 2},
        ]
    ),
    ids=["bottleneck", "passive"],
)
@pytest.mark.parametrize(
    ("name", "twin_class", "settings"),
    [
        ("q_learning", twins.QLearning, USUAL),
        ("q_learning", twins.QLearning, USUAL | {"discount": 0.9, "initial_value": 5.0}),
        ("replay_q", twins.ReplayQ, USUAL | {"batch": 3}),
        ("dyna_q", twins.DynaQ, USUAL | {"batch": 3}),
        ("n_step_td", twins.NStepTD, USUAL | {"batch": 3}),
        ("differential_q", twins.DifferentialQ, {"epsilon": 0.2, "lr": 0.3, "eta": 0.2, "initial_rate": 0.1}),
    ],
)
def test_each_equals_its_twin_step_for_step(name, twin_class, settings, env):
    for learner, twin in in_lockstep(name, settings, twin_class, GridSpec(**env), 5000):
        assert learner.values.reshape(-1, 4).tolist() == twin.q
    assert len(set(learner.values)) > 50


def test_samples_follow_the_counts_and_their_prior():
    # With so many states the prior is worth two observations.
    counts, rng = new_counts(states=20_000, steps=4), np.random.default_rng(0)
    for reward, following in [(0.0, 7), (1.0, 3), (0.0, 7), (0.0, 7)]:
        record(counts, 5, reward, following)
    rewards, states = np.array([sample(counts, 5, rng) for _ in range(6000)]).T
    others = states[(states != 7) & (states != 3)]
    found = [sum(states == 7), sum(states == 3), sum(others < 10_000), sum(others >= 10_000)]
    assert chisquare(found, [3000, 1000, 1000, 1000]).pvalue > 0.01
    assert rewards.mean() == pytest.approx(1 / 4, abs=0.02)
