"""Names of policies, and short labels for lists of tasks."""

import pickle
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import pmt_ray
from pmt_ray import InputError
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.policies import training_runs
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.rates import comparisons_table
from pmt_ray.kinds.table import load_study
from pmt_ray.report.text_table import short_task_lists
from pmt_ray.study.file import parse_overrides
from tests.conftest import pmt_here
from tests.golden.runs import cached_files
from tests.kinds.mixing.test_rates import SMALL, pulls, task
from tests.toy_envs import payout

LEVER = SMALL | {"tasks": [task("Lever", mean=1, gain=1)], "epsilon": 0.1}
ODD = "naïve, $5$ #2"


def named(name, policy):
    return {"name": name, "policy": policy}


def test_a_name_changes_what_is_shown_and_nothing_else(measure, tmp_path):
    plain = measure(LEVER | {"policy": [pulls(0), pulls(3)]}, tmp_path)
    files = cached_files(tmp_path)
    run = measure(LEVER | {"policy": [named(7, pulls(0)), named(ODD, pulls(3))]}, tmp_path)
    assert (run.manifest["steps_rolled_out"], cached_files(tmp_path)) == (0, files)
    for name, table in plain.tables.items():
        renamed = table.replace({"policy": {pulls(0): "7", pulls(3): ODD}})
        pd.testing.assert_frame_equal(run.tables[name], renamed, check_exact=True)
    overview = Overview([run])
    assert comparisons_table(overview).rows[0][:2] == [ODD, "7"]
    assert overview.cells["policy_source"].tolist() == [pulls(0), pulls(3)]
    assert overview.fixed_settings()[f"policy = {ODD}"] == pulls(3)
    assert run.predict(10**4)["policy"].tolist() == ["7", ODD]
    assert ODD in pmt_here("predict", run.path, "--tau", "1e4").stdout


def test_a_name_does_not_cover_a_tasks_own_policy(measure, tmp_path):
    tasks = [payout("own") | {"policy": "random"}, *LEVER["tasks"]]
    run = measure(LEVER | {"tasks": tasks, "policy": named("ours", pulls(3))}, tmp_path)
    assert run.tasks["policy"].unique().tolist() == ["random", "ours"]


@pytest.mark.slow
def test_runs_that_give_one_name_to_different_policies_are_not_joined(measure, tmp_path):
    studies = [LEVER | {"policy": named("ours", pulls(arm)), "tau": 10 + arm} for arm in (0, 3)]
    overview = Overview([measure(study, tmp_path / str(at)) for at, study in enumerate(studies)])
    assert any("under ours), so no line joins two runs" in text for text in cautions(overview))
    assert overview.fixed_settings()["policy = ours"] == f"{pulls(0)}; {pulls(3)}"


@pytest.mark.slow
def test_live_policies_take_names_in_results_and_in_warnings(caplog):
    policies = [named("left", lambda observation: 0), named("right", lambda observation: 1)]
    run = pmt_ray.measure("FrozenLake", policies, tau=5, epsilon=0.1, seeds=1, include=[{"tasks": "CartPole"}])
    assert pickle.loads(pickle.dumps(run)).results["policy"].tolist() == ["left", "right"] * 2
    assert "lambda" not in " ".join(cautions(Overview([run]))) + caplog.text
    with pytest.raises(InputError, match="the name 'left' stands for both lambda #1 and lambda #2"):
        pmt_ray.measure("CartPole", [policy | {"name": "left"} for policy in policies], tau=5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy": [named("a", "random"), named("a", "bundled")]}, "'a' stands for both random and bundled"),
        ({"policy": [named("a b", "random"), named("a\N{NO-BREAK SPACE}b", "bundled")]}, "'a b' stands for both"),
        ({"policy": ["random", named("random", "bundled")]}, "'random' stands for both"),
        ({"policy": named("a", "random"), "include": [{"policy": named("a", "bundled")}]}, "stands for both"),
        ({"policy": named("a", ["random", "bundled"])}, "^policy: a name stands for exactly one policy"),
        ({"policy": {"name": "a"}}, "^policy: a name stands for exactly one policy"),
        ({"policy": {"nmae": "a", "policy": "random"}}, "Did you mean 'name'"),
        ({"policy": named(False, "random")}, "^policy: name: False is not text. Put the name in quotes"),
        ({"policy": named(" ", "random")}, "^policy: name: ' ' is not a name"),
        ({"policy": named("a\nb", "random")}, "is not a name"),
        ({"policy": named("a", "rnadom")}, "^policy: 'rnadom' is not a known policy"),
    ],
)
def test_bad_names_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_study({"tasks": "Hopper", "tau": 10} | keys)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["ours 1k", "ours 2k", "theirs 1k"], ["ours *k", "ours *k", "theirs *k"]),
        (["early", "late", "theirs"], ["sb3:a/*_steps.zip", "sb3:a/*_steps.zip", "theirs"]),
        (["ours 1", "ours 2", "ours 3"], ["sb3:a/*_steps.zip", "sb3:a/*_steps.zip", "sb3:b/*_steps.zip"]),
    ],
)
def test_named_checkpoints_are_grouped_by_their_sources(names, labels):
    sources = ["sb3:a/1000_steps.zip", "sb3:a/2000_steps.zip", "sb3:b/1000_steps.zip", "random"]
    cells = {"policy": [*names, "chance"], "policy_source": sources, "trained_steps": [1000, 2000, 1000, None]}
    assert training_runs(pd.DataFrame(cells)).tolist() == labels


MUJOCO, ATARI = "HalfCheetah, Hopper, Walker2d, Ant, Swimmer", "Breakout, Pong, SpaceInvaders, BeamRider, Enduro"
BODIES = [f"Hopper(gravity={gravity}, mass=2)" for gravity in (1, 2, 3)]


@pytest.mark.parametrize(
    ("lists", "labels"),
    [
        ([MUJOCO], [MUJOCO]),
        ([MUJOCO, ATARI, "Taxi"], ["HalfCheetah and 4 more", "Breakout and 4 more", "Taxi"]),
        ([MUJOCO, MUJOCO.replace("Ant", "Taxi")], ["list 1", "list 2"]),
        ([", ".join(BODIES), ", ".join(BODIES[1:])], ["all", f"all but {BODIES[0]}"]),
        (["all", MUJOCO, MUJOCO.replace("Ant, ", "")], ["all", "HalfCheetah and 4 more", MUJOCO.replace("Ant, ", "")]),
    ],
)
def test_long_lists_of_tasks_get_short_labels(lists, labels):
    assert [short_task_lists(lists).get(each, each) for each in lists] == labels


@pytest.mark.slow
def test_a_long_list_is_spelt_out_once_and_messages_use_its_label(sweep_run):
    rows = sweep_run.results.query("num_tasks == 3 and rel_error == 0.1").assign(short_horizon=False)
    other = rows.assign(tasks=ATARI, cell=rows["cell"] + 100, short_horizon=True)
    overview = Overview([replace(sweep_run, results=pd.concat([rows.assign(tasks=MUJOCO), other]))])
    assert overview.fixed_settings()["tasks = Breakout and 4 more"] == ATARI
    assert overview.where(overview.cells.query("short_horizon")) == "in 2 of 4 cells (tasks = Breakout and 4 more)"
    assert "Pong" not in str(overview.spread_table())


def test_a_tasks_own_policy_takes_a_name_too(measure, tmp_path):
    tasks = [payout("own") | {"policy": named("chance", "random")}, *LEVER["tasks"]]
    run = measure(LEVER | {"tasks": tasks, "policy": pulls(3)}, tmp_path)
    assert run.tasks["policy"].unique().tolist() == ["chance", pulls(3)]
    with pytest.raises(InputError, match="'chance' stands for both bundled and random"):
        load_study(LEVER | {"tasks": tasks, "policy": named("chance", "bundled")})


@pytest.mark.parametrize("value", ["{name: ours, policy: 'sb3:a.zip'}", "[{name: ours, policy: 'sb3:a.zip'}]"])
def test_a_named_path_on_the_command_line_starts_from_the_shells_folder(value):
    (cell,) = load_study({"tasks": "Hopper", "tau": 10}, parse_overrides([f"policy={value}"])).cells
    assert (cell.policy, cell.policy.source) == ("ours", f"sb3:{Path.cwd()}/a.zip")
