import subprocess
import sys

import pytest

from pmt_ray import InputError
from pmt_ray.kinds.reinforce.keys import LEARNERS, ReinforceCell
from pmt_ray.kinds.reinforce.plan import SeedBatch, batches_of
from pmt_ray.kinds.reinforce.runner import compute, progression_of
from pmt_ray.kinds.table import load_study
from tests.conftest import ROOT

SMALL = {"kind": "reinforce", "num_tasks": 3, "tau": 100}
STUDIES = {path.stem: path for path in ROOT.glob("studies/figure3*.yaml")}


def cells(**keys):
    return load_study(SMALL | keys).cells


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tau": "episodes"}, "tau: .* write episode"),
        ({"tau": 0}, "tau: .* write episode"),
        ({"num_tasks": 1001}, "num_tasks: 1,001 is more than the 1,000 sites"),
        ({"size": 21}, "size: 21 is too large"),
        ({"learner": "pop"}, "Did you mean 'ppo'"),
        ({"learning_rate": 0.1}, "learning_rate: unknown key"),
        ({"lr": 0}, "lr: 0 is not allowed"),
        ({"discount": 1.5}, "discount: 1.5 is not allowed"),
        ({"steps": 100, "steps_per_task": 10}, "both given"),
        ({"num_tasks": 1000, "steps_per_task": 10**5}, "steps_per_task: .* the limit is 10,000,000"),
        ({"steps": 10**7, "seeds": 2000}, "too large: it has 20,000,000,000 training steps"),
        ({"replays": 2}, "replays: no learner of this study has it. Remove it, or set learner: replay"),
        ({"learner": "ppo", "baseline": "mean"}, "baseline: no learner"),
        ({"learner": "ppo", "steps": 50}, "ppo first learns after 100 steps"),
        ({"num_tasks": 1, "switching": "no_repeat"}, "needs two tasks"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        cells(**keys)


@pytest.mark.slow
def test_planning_loads_neither_ray_nor_torch():
    code = (
        "import sys; from pmt_ray.api import load_study, plan_study; import pmt_ray.kinds.reinforce.kind;"
        f"plan_study(load_study({SMALL | {'learner': 'ppo'}})); print(sorted({{'ray', 'torch'}} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT).stdout == "[]\n"


def test_a_learner_is_not_swept_over_keys_that_it_lacks():
    found = [(cell.learner, cell.columns()["replays"]) for cell in cells(learner=list(LEARNERS), replays=[1, 2])]
    assert found == [("reinforce", None), ("replay", 1), ("replay", 2), ("ppo", None)]


def test_steps_per_task_counts_the_goals():
    assert [cell.course.steps for cell in cells(num_tasks=[1, 30, 1000], steps_per_task=10)] == [10, 300, 9990]


def test_a_seeds_smaller_sets_of_goals_lie_in_its_larger_ones():
    few, many = cells(num_tasks=[3, 30])
    assert progression_of(few, 4).goals.tolist() == progression_of(many, 4).goals[:3].tolist()
    assert progression_of(few, 4).goals.tolist() != progression_of(few, 5).goals.tolist()


def test_batches_cover_each_seed_once_and_leave_no_mark():
    (batches,) = map(batches_of, load_study(SMALL | {"seeds": 300}).cells)
    assert len(batches) > 1
    assert [repeat for batch in batches for repeat in batch.repeats] == list(range(300))
    (cell,) = cells(steps=500, tracked_tasks=0)
    assert compute(SeedBatch(cell, range(3)))["rows"][2:] == compute(SeedBatch(cell, range(2, 3)))["rows"]


@pytest.mark.slow
def test_the_defaults_learn_a_single_task():
    (cell,) = cells(num_tasks=1, tau="episode", tracked_tasks=0)
    rates = [row["reward_rate"] for row in compute(SeedBatch(cell, range(40)))["rows"]]
    assert sum(rates) / len(rates) >= 0.95


def test_searches_see_only_the_baseline_on_seeds_that_are_not_reported():
    studies = {name: load_study(path).cells for name, path in STUDIES.items()}
    searched = [cell for name, found in studies.items() if "search" in name for cell in found]
    reported = [cell for name, found in studies.items() if "search" not in name for cell in found]
    assert {cell.tau for cell in searched} == {0}
    assert not {cell.seed for cell in searched} & {cell.seed for cell in reported}
    for learner in ("reinforce", "ppo"):
        assert ReinforceCell(learner=learner, num_tasks=1, tau=1).hyperparameters in [
            cell.hyperparameters for cell in searched if cell.learner == learner
        ]
