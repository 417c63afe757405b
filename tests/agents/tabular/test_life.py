from functools import partial

import numpy as np
import pytest

from pmt_ray.agents.tabular.catalogue import BUILT_IN, HYPERPARAMETERS, make_built_in
from pmt_ray.agents.tabular.life import Life
from pmt_ray.agents.tabular.walk import take
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import draw_world

# paper_regret and reward_rate, each with its deviation over the seeds, from runs of the authors' code
# (SharathRaparthy/polynomial-mixing-times at 3eda941): four 5x5 rooms, 10,000 steps.
AUTHORS = [
    ("cycle", "q_learning", {"epsilon": 0.35, "lr": 0.5}, 10, (0.271, 0.115), (0.094, 0.061)),
    ("cycle", "replay_q", {"epsilon": 0.2, "lr": 0.3}, 10, (0.287, 0.161), (0.070, 0.063)),
    ("cycle", "dyna_q", {"epsilon": 0.25, "lr": 0.35}, 10, (0.171, 0.070), (0.169, 0.070)),
    ("cycle", "n_step_td", {"epsilon": 0.2, "lr": 0.2}, 10, (0.239, 0.086), (0.128, 0.053)),
    ("cycle", "on_policy_rho", {"epsilon": 0.1}, 10, (0.071, 0.031), (0.267, 0.082)),
    ("cycle", "off_policy_rho", {"epsilon": 0.1}, 5, (0.113, 0.038), (0.249, 0.071)),
    ("random", "q_learning", {"epsilon": 0.35, "lr": 0.5}, 10, (0.367, 0.138), (0.116, 0.064)),
    ("random", "replay_q", {"epsilon": 0.2, "lr": 0.3}, 10, (0.396, 0.230), (0.086, 0.075)),
    ("random", "dyna_q", {"epsilon": 0.25, "lr": 0.35}, 10, (0.300, 0.124), (0.181, 0.044)),
    ("random", "n_step_td", {"epsilon": 0.2, "lr": 0.2}, 10, (0.322, 0.088), (0.150, 0.030)),
    ("random", "on_policy_rho", {"epsilon": 0.1}, 10, (0.174, 0.037), (0.294, 0.052)),
    ("random", "off_policy_rho", {"epsilon": 0.1}, 5, (0.199, 0.035), (0.277, 0.035)),
]


def built_in(name, **settings):
    return partial(make_built_in, name, {key: HYPERPARAMETERS[key][0] for key in BUILT_IN[name].keys} | settings)


def lived(spec, make, stops, repeat=0, room=None):
    life = Life(spec, make, room or stops[-1], 0, repeat)
    for steps in stops:
        life.run_to(steps)
    return life


@pytest.mark.parametrize(("switching", "name", "settings", "seeds", "regret", "rate"), AUTHORS)
@pytest.mark.slow
def test_means_lie_within_three_standard_errors_of_the_authors_code(switching, name, settings, seeds, regret, rate):
    spec = GridSpec(family="bottleneck", size=5, rooms=4, switching=switching)
    lives = (lived(spec, built_in(name, **settings), [10_000], repeat) for repeat in range(100))
    ours = np.mean([(life.paper_ideal - life.reward, life.reward) for life in lives], axis=0) / 10_000
    for mean, (theirs, deviation) in zip(ours, (regret, rate), strict=True):
        assert abs(mean - theirs) < 3 * deviation / seeds**0.5


@pytest.mark.parametrize("name", BUILT_IN)
def test_pausing_changes_nothing_and_a_short_life_is_the_start_of_a_long_one(name):
    spec, make = (
        GridSpec(family="passive", size=4, rooms=2),
        built_in(name, **{"epsilon": 0.5} if name != "psrl" else {}),
    )
    whole, paused = lived(spec, make, [3000]), lived(spec, make, [1, 64, 65, 999, 3000], room=50_000)
    assert (paused.reward, paused.paper_ideal) == (whole.reward, whole.paper_ideal)
    assert whole.reward > 0
    with pytest.raises(ValueError, match="room for 3000"):
        whole.run_to(3001)


def wanderer(steps_seen, draws=1):
    def make(states, steps, rng):
        actions = iter(np.random.default_rng(0).integers(4, size=steps))

        def live(walk):
            for time in range(len(walk.rewards)):
                rng.random(draws)
                steps_seen.append((walk.seen[time], *take(walk, time, next(actions))))

        return live

    return make


@pytest.mark.parametrize("family", ["spatial", "bottleneck", "passive"])
def test_the_papers_ideal_is_one_over_each_legs_length(family):
    spec, steps = GridSpec(family=family, size=3), []
    life = lived(spec, wanderer(steps), [7, 500, 2000])
    goals, start, ideal = draw_world(spec, 0).goals, steps[0][0], 0
    for state, reward, following in steps:
        room, cell = divmod(start, 9)
        ideal += 1 / max(1, abs(np.subtract(divmod(cell, 3), divmod(goals[room], 3))).sum())
        start = following if reward or following // 9 != state // 9 else start
    assert (life.paper_ideal, life.reward) == pytest.approx((ideal, sum(reward for _, reward, _ in steps)))


def test_learners_that_act_alike_meet_the_same_world_whatever_they_draw():
    spec, frugal, lavish, elsewhere = GridSpec(family="bottleneck", switching="random"), [], [], []
    lived(spec, wanderer(frugal, draws=0), [500])
    lived(spec, wanderer(lavish, draws=9), [500])
    lived(spec, wanderer(elsewhere), [500], repeat=-1)
    assert frugal == lavish != elsewhere
