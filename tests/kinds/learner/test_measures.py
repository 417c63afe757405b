import math
from itertools import pairwise, product

import numpy as np
import pytest

import pmt_ray
from pmt_ray import InputError
from pmt_ray.agents.continual import checkpoint_steps
from pmt_ray.api import log_warnings, plan_study
from pmt_ray.envs.schedules import draw_lengths, draw_schedule
from pmt_ray.hashing import generator
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.kinds.table import load_study
from tests.conftest import first_is_quick
from tests.kinds.learner.things import BANDITS, own, practised, tasks_of
from tests.toy_envs import payout

STUDY = {"kind": "learner", "tasks": BANDITS, "agents": {"it": own("KeepsItsArm")}, "switching": "cycle", "seeds": 1}
DIALS = STUDY | {"tasks": tasks_of("Dials", "which", 3), "agents": {"it": own("Practises")}}


@pytest.mark.parametrize(
    ("tau", "on_return"), first_is_quick([(10, "reset"), (50, "resume"), (100, "reset"), (500, "reset")])
)
def test_the_bandits_give_their_known_answers(tau, on_return, measure, tmp_path):
    run = measure(STUDY | {"tau": tau, "on_return": on_return, "steps": 2000}, tmp_path)
    (row,) = run.results.itertuples()
    assert row.online_reward_rate == pytest.approx(1 - 1 / tau + 1 / 2000), "it starts on the right arm"
    assert (row.reward_rate, row.myopic_gap, row.forgetting) == pytest.approx((0.5, 0.5, 1))
    assert (row.episode_return, row.forward_transfer, row.discount_horizon) == (2.5, 0, 4)
    assert (row.judged_by, row.tasks_visited, row.visits, row.diverged) == ("reward_rate", 2, 2000 // tau, False)
    trained = run.tables["checkpoints"].query("trained")
    assert trained["task"].value_counts().tolist() == [10, 10]
    assert (trained["reward_rate"] == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize("on_return", ["reset", "resume"])
def test_the_bandits_give_their_known_answers_in_geometric_visits(on_return, measure, tmp_path):
    keys = {"tau": 10, "visit_length": "geometric", "on_return": on_return, "steps": 6000, "epsilon": 0.04}
    run = measure(STUDY | keys, tmp_path)
    (row,) = run.results.itertuples()
    assert row.online_reward_rate == pytest.approx(1 - (row.visits - 1) / 6000), "each switch costs one step"
    assert row.online_reward_rate == pytest.approx(1 - 1 / 10, abs=0.012)
    assert (row.reward_rate, row.myopic_gap, row.forgetting) == pytest.approx((0.5, 0.5, 1))
    trained = run.tables["checkpoints"].query("trained")
    assert trained["task"].value_counts().tolist() == [10, 10]
    assert (trained["reward_rate"] == 1).all()
    # The frozen policy is paid 0 or 1, which changes at odds of 1 in τ: σ² = (τ − 1)/4. Fixed visits give about 80.
    assert row.t_ret == pytest.approx(1.8319 * 9 / 4 / 0.04**2, rel=0.25)


@pytest.mark.slow
def test_one_baseline_serves_both_kinds_of_visit(measure, tmp_path):
    run = measure(STUDY | {"tau": ["episode", 9], "visit_length": ["fixed", "geometric"], "steps": 90}, tmp_path)
    policies = run.results.groupby("tau")["policy"].nunique()
    assert (policies.to_dict(), len(list(tmp_path.glob("learners/*")))) == ({0: 1, 9: 2}, 3)
    assert [line.verdict.taus for line in Overview([run]).lines] == [[0, 9], [0, 9]]


@pytest.mark.slow
def test_a_walk_goes_along_its_subset_and_the_tasks_it_never_reached_are_told(measure, tmp_path, caplog):
    keys = {"tasks": tasks_of("Bandit", "best", 12), "num_tasks": 8, "switching": "walk", "seeds": 3}
    log_warnings(run := measure(STUDY | keys | {"tau": 5, "steps": 30, "checkpoints": 6, "epsilon": 0.5}, tmp_path))
    for repeat, table in run.tables["checkpoints"].groupby("repeat"):
        places = np.searchsorted(np.unique(table["task"]), table.loc[table["trained"], "task"])
        assert all(abs(now - then) == 1 or now == then in (0, 7) for then, now in pairwise(places))
        assert run.results["tasks_visited"][repeat] == len(set(places))
    assert f"trained on as few as {run.results['tasks_visited'].min()} of 8: it at τ = 5" in caplog.text


@pytest.mark.slow
def test_t_ret_is_what_a_mixing_study_finds_for_the_kept_policy(measure, tmp_path):
    (row,) = measure(STUDY | {"tau": 40, "steps": 400, "switching": "random"}, tmp_path).results.itertuples()
    with pytest.raises(InputError, match=r"can run code.*trust: true"):
        pmt_ray.measure(BANDITS, row.policy, tau=40)
    (frozen,) = pmt_ray.measure(BANDITS, row.policy, tau=40, seeds=1, trust=True, quiet=True).results.itertuples()
    assert row.reward_rate == frozen.reward_rate == 0.5
    assert row.t_ret == pytest.approx(frozen.t_ret, rel=0.2)


@pytest.mark.parametrize(
    ("tau", "switching", "visit_length"),
    first_is_quick(
        [
            *product([7, 45, "episode"], ["random", "curricular"], ["fixed"]),
            *product([7, 45], ["random", "walk"], ["geometric"]),
            ("episode", "walk", "fixed"),
        ]
    ),
)
def test_every_measure_equals_a_literal_twins(tau, switching, visit_length, measure, tmp_path):
    study = DIALS | {"tau": tau, "switching": switching, "steps": 403, "checkpoints": 12, "seed": 3}
    (cell,) = plan_study(load_study(study := study | {"visit_length": visit_length})).cells
    seed, lengths = cell.trial(cell.points[0], 0).course.rules.schedule_seed, 5 if tau == "episode" else tau
    if visit_length == "geometric":
        lengths = draw_lengths(tau, 100, generator(seed, "lengths"))
    tasks = draw_schedule(switching, 3, 100, np.random.default_rng(seed)).repeat(lengths)[:403].tolist()
    dials = [np.ones(3)]
    for task in tasks:
        dials.append(practised(dials[-1], task))

    run = measure(study, tmp_path)
    table = run.tables["checkpoints"]
    assert table["reward_rate"].tolist() == pytest.approx([dials[row.step][row.task] for row in table.itertuples()])
    steps = sorted(set(table["step"]))[1:]
    assert (len(steps), steps[-1]) == (12, 403)
    own_steps = {task: [step for step in steps if tasks[step - 1] == task] for task in range(3)}
    ends = {task: step + 1 for step, task in enumerate(tasks) if task != tasks[-1]}
    expected = {
        "reward_rate": dials[-1].mean(),
        "online_reward_rate": np.mean([dials[step][task] for step, task in enumerate(tasks)]),
        "forgetting": np.mean([dials[end][task] - dials[-1][task] for task, end in ends.items()]),
        "forward_transfer": np.mean([dials[tasks.index(task)][task] - 1 for task in set(tasks) - {tasks[0]}]),
        "myopic_gap": np.mean(
            [
                np.mean([dials[step][task] for step in own]) - np.mean([dials[step][task] for step in steps])
                for task, own in own_steps.items()
                if own
            ]
        ),
    }
    assert run.results.loc[0, list(expected)].to_dict() == pytest.approx(expected)


def test_with_a_switch_every_episode_checkpoints_still_meet_both_bandits(measure, tmp_path):
    run = measure(STUDY | {"tau": "episode", "steps": 2000}, tmp_path)
    assert run.results.loc[0, ["online_reward_rate", "myopic_gap", "forgetting"]].tolist() == [0.8005, 0.5, 1]
    assert run.tables["checkpoints"].query("trained")["task"].value_counts().min() >= 9


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "is_told"), [(10, True), (4000, False)])
def test_a_t_ret_from_too_few_episodes_is_told(steps, is_told, measure, tmp_path):
    tasks = [payout(noise=1, max_episode_steps=10)] * 2
    keys = {
        "tasks": tasks,
        "tau": 1000,
        "steps": 10,
        "checkpoints": 1,
        "evaluation_steps": steps,
        "seeds": 2,
    }
    run = measure(STUDY | keys, tmp_path)
    assert ("too few episodes" in str(run.manifest["warnings"])) == is_told


@pytest.mark.slow
def test_a_kept_policy_that_draws_from_its_learners_generator_is_measured_soundly(measure, tmp_path):
    run = measure(STUDY | {"agents": {"it": own("Wanders")}, "tau": 5, "steps": 10}, tmp_path)
    (row,) = pmt_ray.measure(
        BANDITS[:1], run.results["policy"].item(), tau=500, trust=True, seeds=1
    ).results.itertuples()
    assert row.reward_rate_low < 0.5 < row.reward_rate_high < row.reward_rate_low + 0.05


def test_one_visit_has_no_gap_or_forgetting(measure, tmp_path):
    (row,) = measure(STUDY | {"tau": 1000, "steps": 100}, tmp_path).results.itertuples()
    assert (row.reward_rate, row.tasks_visited) == (0.5, 1)
    assert np.isnan([row.myopic_gap, row.forgetting, row.forward_transfer]).all()


@pytest.mark.parametrize(("count", "visits"), [(2, 40), (4, 80), (4, 40), (5, 1000), (10, 20)])
def test_checkpoints_are_ends_of_visits_and_share_out_a_cycle(count, visits):
    steps = np.array(checkpoint_steps(np.arange(visits) % count, range(10, 10 * visits, 10), 10 * visits, 20))
    assert (steps % 10 == 0).all()
    assert np.bincount((steps // 10 - 1) % count).tolist() == [20 // count] * count
    assert np.diff(steps).max() < 2 * 10 * visits / 20


@pytest.mark.parametrize("ends", [[1, 2, 3, 4], [996, 997, 998, 999], [1, 2, 499, 500, 501, 999], [*range(1, 10)]])
def test_every_end_of_a_few_uneven_visits_is_a_checkpoint(ends):
    steps = checkpoint_steps(np.arange(len(ends) + 1) % 2, ends, 1000, 10)
    assert (len(steps), steps[-1], sorted(set(steps))) == (10, 1000, steps)
    assert set(ends) < set(steps)


def test_tasks_that_pay_the_same_at_every_step_are_judged_by_their_returns(measure, tmp_path):
    study = STUDY | {"tasks": tasks_of("Lasts", "best", 2), "tau": 20, "steps": 400}
    columns = ["judged_by", "reward_rate", "episode_return", "myopic_gap", "forgetting"]
    assert measure(study, tmp_path).results.loc[0, columns].tolist() == ["episode_return", 1, 3, 2, 4]
    by_rate = measure(study | {"judged_by": "reward_rate"}, tmp_path)
    assert by_rate.results.loc[0, columns].tolist() == ["reward_rate", 1, 3, 0, 0]


def test_a_learner_that_never_changes_forgets_nothing_however_noisy_its_tasks(measure, tmp_path):
    tasks = [payout(mean=mean, noise=5, max_episode_steps=5) for mean in (1, 2)]
    agents = {"it": own("KeepsItsArm", switches=False)}
    run = measure(STUDY | {"tasks": tasks, "agents": agents, "tau": 20, "steps": 100, "epsilon": 1}, tmp_path)
    assert run.results.loc[0, ["myopic_gap", "forgetting", "forward_transfer"]].tolist() == pytest.approx([0, 0, 0])


@pytest.mark.parametrize(
    ("keys", "message"),
    first_is_quick(
        [
            ({"agents": {"it": own("Odd", gives=7)}}, "it has a policy that gave the action 7"),
            ({"agents": {"it": own("Odd", gives="memory")}}, "it has a policy that changes as it acts"),
            ({"tasks": tasks_of("Bandit", "best", 2, length=-1), "tau": "episode"}, "no episode of it ended"),
        ]
    ),
)
def test_what_would_make_a_score_wrong_is_told(keys, message, measure, tmp_path, caplog):
    log_warnings(measure(STUDY | {"tau": 10, "steps": 20, "checkpoints": 1} | keys, tmp_path))
    assert message in caplog.text


def test_episodes_that_never_end_are_cut_and_counted(measure, tmp_path):
    tasks = tasks_of("Bandit", "best", 2, length=-1)
    (row,) = measure(STUDY | {"tasks": tasks, "tau": 10, "steps": 40, "checkpoints": 2}, tmp_path).results.itertuples()
    assert (row.reward_rate, row.cut_episodes, math.isnan(row.episode_return)) == (0.5, 1, True)


@pytest.mark.slow
def test_a_seed_draws_the_subset_that_a_mixing_study_does(measure, tmp_path):
    run = measure(DIALS | {"tau": 10, "steps": 40, "num_tasks": 2, "seeds": 4, "checkpoints": 2}, tmp_path)
    subsets = run.tables["checkpoints"].groupby("repeat")["task_name"].agg(frozenset)
    frozen = pmt_ray.measure(DIALS["tasks"], lambda _: np.ones(3), tau=2, num_tasks=2, seeds=4, quiet=True)
    assert subsets.tolist() == frozen.tasks.groupby("repeat")["task"].agg(frozenset).tolist()
    assert subsets.nunique() > 1
