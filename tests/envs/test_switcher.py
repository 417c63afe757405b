"""Visits of geometric length in an environment to train on."""

from pathlib import Path

import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.envs.switcher import Rules, Switcher, Timetable
from pmt_ray.envs.switching_env import tasks_of
from pmt_ray.envs.switching_keys import TrainingKeys
from tests.envs.test_switching_env import RAMPS, played


def switcher(tau, switching="cycle", on_return="reset", schedule_seed=None, visit_length="geometric"):
    tasks = tasks_of(TrainingKeys.model_validate({"tasks": RAMPS, "tau": 1}), Path.cwd())
    return Switcher(tasks, Rules(tau, switching, on_return, schedule_seed, visit_length=visit_length))


def test_any_step_ends_its_visit_at_odds_of_one_in_tau():
    tasks, _, ends = played(switcher(4), 20_000)
    assert np.flatnonzero(np.diff(tasks)).tolist() == [end for end in ends if end < 19_999]
    lengths = np.diff([-1, *ends])
    for steps in (1, 2, 4, 8):
        assert (lengths[lengths >= steps] == steps).mean() == pytest.approx(1 / 4, abs=0.04)


@pytest.mark.parametrize("on_return", ["reset", "resume"])
def test_a_visit_begins_afresh_or_where_its_task_was_left(on_return):
    tasks, rewards, ends = played(switcher(3, "random", on_return), 60)
    ages = [0, 0]
    for step, (task, reward) in enumerate(zip(tasks, rewards, strict=True)):
        assert reward == 100 * task + ages[task]
        ages[task] = 0 if step in ends and on_return == "reset" else ages[task] + 1


def test_the_schedules_seed_decides_the_lengths_and_they_leave_the_order_alone():
    def visits(seed=0, **keys):
        tasks, _, ends = played(switcher(5, **{"switching": "random", "schedule_seed": 7} | keys), 600, seed)
        return [tasks[end] for end in ends[:80]], ends

    order, ends = visits()
    assert visits(seed=1) == (order, ends)
    assert visits(visit_length="fixed")[0] == order
    assert visits(switching="cycle")[1] == ends != visits(schedule_seed=8)[1]
    assert visits(schedule_seed=None) == visits(schedule_seed=None) != visits(seed=1, schedule_seed=None)


@pytest.mark.parametrize("visit_length", ["fixed", "geometric"])
@pytest.mark.parametrize("planned", [1, 10, 95, 100, 101, 1503])
def test_only_the_last_planned_visit_runs_on(planned, visit_length):
    free, planning = (Timetable(Rules(10, "cycle", "reset", 0, steps, visit_length), 3) for steps in (np.inf, planned))
    began = 0
    for visit in range(300):
        length = free.steps_in(visit)
        is_last = began < planned <= began + length
        assert planning.steps_in(visit) == (max(length, planned + 5 - began) if is_last else length)
        began += length


def test_a_visit_cannot_be_both_an_episode_and_geometric():
    with pytest.raises(InputError, match="Give tau a number, or remove visit_length"):
        switcher(0)
