import numpy as np
import pandas as pd
import pytest

from pmt_ray.agents.continual import checkpoint_steps
from pmt_ray.agents.reinforce.learner import Reinforce
from pmt_ray.agents.reinforce.lifetime import Lifetime
from pmt_ray.agents.reinforce.moves import places_in
from pmt_ray.agents.reinforce.rates import exact_rates
from pmt_ray.agents.reinforce.settings import Course, Settings
from pmt_ray.envs.cube_tasks import Progression
from tests.agents.reinforce.test_learner import FOR_EVER

SIZE, CAP, HOW = 4, 20, Settings(0.01, 0.0, 0.1)


class ExactLifetime(Lifetime):
    def _sampled(self, weights, tasks, draws, rng):
        return exact_rates(weights, places_in(SIZE), self._goals[list(tasks)], CAP)


def after_every_visit(progression, course):
    """The benchmarks' matrix, whose row v has every task's rate after v visits, and the task of each visit."""
    learner, rows = Reinforce(progression, course, HOW), []
    while True:
        rows.append(exact_rates(learner.weights, places_in(SIZE), progression.goals, CAP))
        if learner.step == course.steps:
            return np.array(rows), progression.tasks(len(rows) - 1).tolist()
        learner.train(FOR_EVER, len(rows))


@pytest.mark.parametrize("tau", [0, 7, 130])
@pytest.mark.parametrize(
    ("num_tasks", "switching"), [(3, "random"), (5, "cycle"), (40, "random"), (6, "curricular"), (9, "walk")]
)
def test_forgetting_and_transfer_follow_their_definitions(tau, num_tasks, switching):
    progression, course = Progression(2, SIZE, num_tasks, switching), Course(900, tau, CAP)
    matrix, tasks = after_every_visit(progression, course)
    last_visit = {task: visit for visit, task in enumerate(tasks)}
    forgotten = [matrix[last_visit[task] + 1, task] - matrix[-1, task] for task in set(tasks) - {tasks[-1]}]
    transferred = [matrix[tasks.index(task), task] - matrix[0, task] for task in set(tasks) - {tasks[0]}]

    found = ExactLifetime(Reinforce(progression, course, HOW), progression, course, tracked=2).measure()
    assert found["reward_rate"] == pytest.approx(matrix[-1].mean())
    assert found["forgetting"] == pytest.approx(np.mean(forgotten))
    assert found["forward_transfer"] == pytest.approx(np.mean(transferred))
    assert found["tasks_visited"] == len(set(tasks))


@pytest.mark.parametrize("tau", [0, 7, 130])
@pytest.mark.parametrize(("num_tasks", "switching"), [(3, "cycle"), (40, "random"), (9, "walk")])
def test_the_myopic_gap_follows_its_definition(tau, num_tasks, switching):
    progression, course = Progression(2, SIZE, num_tasks, switching), Course(900, tau, CAP)
    learner, tasks, rows = Reinforce(progression, course, HOW), progression.tasks(course.most_visits), []
    marks = checkpoint_steps(tasks, range(tau, course.steps, tau) if tau else (), course.steps, 10)
    while marks:
        task = tasks[learner.visit]
        learner.train(learner.step + 1, FOR_EVER)  # one episode
        if learner.step >= marks[0]:
            rows.append((task, exact_rates(learner.weights, places_in(SIZE), progression.goals, CAP)))
            marks.pop(0)
    gaps = [
        np.mean([rates[task] for own, rates in rows if own == task]) - np.mean([rates[task] for _, rates in rows])
        for task in {task for task, _ in rows}
    ]
    found = ExactLifetime(Reinforce(progression, course, HOW), progression, course).measure()
    assert found["myopic_gap"] == pytest.approx(np.mean(gaps))
    assert found["online_reward_rate"] == found["training_rate"] == learner.reward / 900


def test_every_end_of_a_visit_is_a_checkpoint_even_before_a_short_last_visit():
    for steps in range(1001, 9000, 37):
        marks = checkpoint_steps(np.arange(9), range(1000, steps, 1000), steps, 10)
        assert len(marks) == 10
        assert {*range(1000, steps, 1000), steps} <= set(marks)


@pytest.mark.slow
def test_sampled_measures_centre_on_the_exact_ones():
    errors, course = [], Course(600, 200, CAP)
    for seed in range(60):
        progression = Progression(seed, SIZE, 3, "cycle")
        sampled, exact = (
            kind(Reinforce(progression, course, HOW), progression, course) for kind in (Lifetime, ExactLifetime)
        )
        errors.append(pd.Series(sampled.measure()) - pd.Series(exact.measure()))
    errors = pd.DataFrame(errors)
    assert (errors.mean().abs() <= 3 * errors.sem()).all()
    assert errors.std().max() < 0.05


def test_one_visit_has_neither_measure():
    progression, course = Progression(0, SIZE, 9, "random"), Course(100, 500, CAP)
    found = Lifetime(Reinforce(progression, course, HOW), progression, course).measure()
    assert np.isnan([found["forgetting"], found["forward_transfer"], found["myopic_gap"]]).all()
    assert found["tasks_visited"] == 1


def test_curves_hold_the_rates_at_checkpoints_and_change_nothing():
    progression, course = Progression(1, SIZE, 30, "random"), Course(2000, 40, CAP)
    matrix, tasks = after_every_visit(progression, course)
    tracked, plain = (Lifetime(Reinforce(progression, course, HOW), progression, course, count) for count in (4, 0))
    assert tracked.measure() == plain.measure()

    first_four, curves = list(dict.fromkeys(tasks))[:4], pd.DataFrame(tracked.curves)
    np.testing.assert_array_equal(
        curves.pivot(index="step", columns="task", values="reward_rate"), matrix[:, first_four]
    )
    trained = curves.pivot(index="step", columns="task", values="trained")
    np.testing.assert_array_equal(trained, np.equal.outer([-1, *tasks], first_four))
