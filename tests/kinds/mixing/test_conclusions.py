"""What a report joins into a line, and what it concludes, on tasks whose truth is known."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pmt_ray.kinds.mixing.analysis.fits import all_fits
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.predictions import predict
from pmt_ray.kinds.mixing.kind import KIND
from pmt_ray.kinds.mixing.measures import trial_metrics
from pmt_ray.kinds.mixing.report.causes import causes
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.scaling import scaling_pictures
from pmt_ray.kinds.table import load_study
from tests.conftest import first_is_quick, pmt_here
from tests.drawn import legend_of
from tests.toy_envs import payout

LOW, HIGH = payout("low", mean=1, noise=1), payout("high", mean=3, noise=1)
SMALL = {"tasks": [LOW, HIGH], "policy": "random", "tau": [5, 10], "rel_error": 0.3, "horizon": 60, "seeds": 2}
POOLED = {"policy": "random", "method": "resampled", "seeds": 1, "rel_error": 0.2}
PAYS_ITS_ACTION = "tests.toy_envs:PaysItsAction-v0"


def labels_of(*lists):
    study = SMALL | {"tau": 5, "tasks": lists[0], "include": [{"tasks": tasks} for tasks in lists[1:]]}
    return [cell.columns()["tasks"] for cell in load_study(study).cells]


@pytest.mark.parametrize(
    ("other", "labels"),
    [
        (payout("high", mean=9, noise=1), ["high (mean=3)", "high (mean=9)"]),
        (HIGH | {"reward_scale": 2}, ["high (default)", "high (reward_scale=2)"]),
        (HIGH | {"policy": "zoo:ppo"}, ["high (default)", "high (policy=zoo:ppo)"]),
        (HIGH | {"env": "Other"}, ["high (tests.toy_envs:Payout-v0)", "high (Other)"]),
        (payout("high", mean="3", noise=1), ["high (version 1)", "high (version 2)"]),
    ],
)
def test_tasks_of_one_name_gain_what_sets_them_apart(other, labels):
    assert labels_of([LOW, HIGH], [LOW, other]) == [f"low, {label}" for label in labels]


def test_arrays_that_print_alike_and_namesakes_that_change_places_are_told_apart():
    arrays = [np.where(np.arange(2000) == 1000, value, 0) for value in (1, 2)]
    assert len(set(labels_of(*([payout(prices=array)] for array in arrays)))) == 2
    first, second = payout("x", mean=1), payout("x", mean=2)
    assert labels_of([first, second], [second, first]) == ["x (mean=1), x #2 (mean=2)", "x (mean=2), x #2 (mean=1)"]
    assert labels_of([first, second], [first, second, LOW]) == ["x, x #2", "x, x #2, low"]


@pytest.fixture(scope="module")
def namesakes_run(measure, tmp_path_factory):
    other = {"tasks": [LOW, payout("high", mean=9, noise=1)], "tau": [20, 40]}
    return measure(SMALL | {"include": [other]}, tmp_path_factory.mktemp("namesakes"))


@pytest.mark.slow
def test_cells_that_differ_only_under_a_name_make_two_lines(namesakes_run):
    fits = all_fits(overview := Overview([namesakes_run]))
    assert fits["line"].tolist() == ["tasks = low, high (mean=3)", "tasks = low, high (mean=9)"]
    means = namesakes_run.results.groupby("tau")["t_ret"].mean()
    assert fits["k"].tolist() == pytest.approx(np.log2([means[10] / means[5], means[40] / means[20]]))
    assert predict(namesakes_run, 1000).lines["from_tau"].tolist() == [10, 40]
    assert not any("one name" in caution.lower() for caution in cautions(overview))


@pytest.mark.slow
def test_such_cells_stand_alone_in_a_run_that_was_stored_with_one_name(namesakes_run):
    def plain(text):
        return re.sub(r" \(mean=\d\)", "", text)

    results, tasks = namesakes_run.results, namesakes_run.tasks
    old = replace(
        namesakes_run,
        results=results.assign(tasks=results["tasks"].map(plain)),
        tasks=tasks.assign(task=tasks["task"].map(plain)),
        manifest=json.loads(plain(json.dumps(namesakes_run.manifest))),
    )
    assert all_fits(Overview([old])).empty
    assert predict(old, 1000).lines["check"].isna().all()
    assert cautions(Overview([old]))[0].startswith("One name stands for different tasks in a run (high")


@pytest.mark.slow
@pytest.mark.parametrize("change", ["nothing", "kwargs", "weights", "a task that is listed twice"])
def test_runs_make_one_line_only_if_their_names_mean_the_same(measure, tmp_path, change):
    runs = []
    for tau, value in ((5, 1), (10, 1 if change == "nothing" else 2)):
        (tmp_path / "weights").write_text(str(value if change == "weights" else 1))
        agent = {"env": PAYS_ITS_ACTION, "policy": f"python:tests.kinds.mixing.own_policy:Constant:{tmp_path}/weights"}
        task = payout("x", mean=3 if change == "weights" else 2 + value)
        study = SMALL | {"tasks": [agent, task, task] if "twice" in change else [agent, task], "tau": tau}
        runs.append(measure(study, tmp_path / f"tau{tau}"))
    assert len(all_fits(Overview(runs))) == (change == "nothing")
    assert any("so no line joins two runs" in text for text in cautions(Overview(runs))) == (change != "nothing")


def test_agents_from_two_folders_under_one_name_keep_their_own_rates(namesakes_run):
    results, tasks = (table.query("cell == 0") for table in (namesakes_run.results, namesakes_run.tasks))
    results = pd.concat([results.assign(zoo_dir="a"), results.assign(zoo_dir="b", cell=1)], ignore_index=True)
    tasks = pd.concat([tasks.assign(reward_rate=1.0), tasks.assign(reward_rate=2.0, cell=1)], ignore_index=True)
    table = Overview([replace(namesakes_run, results=results, tasks=tasks)]).tasks_table()
    columns = dict(zip(table.headings, zip(*table.rows, strict=True), strict=True))
    assert set(zip(columns["zoo_dir"], columns["reward rate"], strict=True)) == {("a", "1"), ("b", "2")}


def test_checkpoints_of_two_trainings_make_two_lines(namesakes_run):
    rows = namesakes_run.results.query("cell == 0")
    checkpoints = [(steps, f"sb3:ppo_{steps}_seed{seed}.zip") for seed in (1, 2) for steps in (100, 200)]
    results = pd.concat(rows.assign(cell=n, trained_steps=s, policy=p) for n, (s, p) in enumerate(checkpoints))
    *_, picture = scaling_pictures(Overview([replace(namesakes_run, results=results)]))
    labels = legend_of(picture.figure)
    assert labels == ["sb3:ppo_*_seed1.zip", "sb3:ppo_*_seed2.zip"]


@pytest.mark.slow
def test_an_exponent_across_changing_rates_is_flagged_everywhere(run_undrawn, tmp_path, capsys):
    # The second task's rate is 2.2 at τ = 10 and 4.5 at τ = 100.
    run = run_undrawn(POOLED | {"tasks": [LOW, payout("ramp", mean=2, noise=1, ramp=0.05)], "tau": [10, 100]}, tmp_path)
    (fit,) = pd.read_csv(tmp_path / "fits.csv").itertuples()
    assert fit.rates_change
    assert fit.k > 1.2
    KIND.summary([run]).print()
    for text in (capsys.readouterr().out, Path(tmp_path, "report.html").read_text()):
        assert re.search(rf"{fit.k_high:.2f}\)(</td><td>|, but its )rates change", text)
        assert "reward rates change with τ (random)" in text
    (picture,) = scaling_pictures(Overview([run]))
    assert legend_of(picture.figure)[0].endswith("\nrates change with τ")
    notes = json.loads(pmt_here("predict", run.path, "--tau", "1e6", "--json").stdout)["notes"]
    assert any("changed since the next shorter τ" in note for note in notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "is_flagged"),
    [
        pytest.param({"tasks": [LOW, HIGH, LOW, payout(mean=3, ramp=0.1)], "tau": [5, 15, 45]}, True, id="one of four"),
        pytest.param({"tasks": [LOW, payout(mean=4, ramp=-0.1)], "rel_error": None, "epsilon": 0.2}, True, id="falls"),
        pytest.param({"tasks": [LOW, payout(mean=2, ramp=0.1)], "switching": "cycle"}, True, id="in a cycle"),
        pytest.param({"tasks": [payout(mean=1, noise=2, ramp=0.1)]}, True, id="ε follows one task's rate"),
        pytest.param({"tasks": [LOW, payout(mean=3, ramp=1e-4)]}, False, id="too little to matter"),
        pytest.param({"tasks": [payout(mean=1, noise=5), payout(mean=2, noise=5)]}, False, id="noise"),
        pytest.param({"tasks": [LOW, HIGH, payout(mean=9)], "num_tasks": 2, "seeds": 4}, False, id="subsets"),
    ],
)
def test_only_a_real_change_of_rates_that_moves_the_exponent_is_flagged(measure, tmp_path, keys, is_flagged):
    run = measure(SMALL | {"tau": [5, 40], "rel_error": 0.1} | keys, tmp_path)
    assert all_fits(Overview([run]))["rates_change"].tolist() == [is_flagged]


NOISY = [payout(mean=1, noise=4), payout(mean=3, noise=4)]
CANCELS, SWINGS = "cancel out of σ²", "swings with each turn"


@pytest.mark.parametrize(
    ("keys", "words"),
    first_is_quick(
        [
            *(({"switching": rule}, CANCELS) for rule in ("cycle", "shuffle", "curricular", "no_repeat")),
            ({"switching": {"matrix": [[0, 1], [1, 0]]}}, CANCELS),
            ({"switching": {"matrix": [[0.02, 0.98], [0.98, 0.02]]}}, CANCELS),
            ({"switching": {"matrix": [[0, 1], [1, 0]]}, "tasks": [payout(mean=1, noise=0.1), payout(mean=3)]}, SWINGS),
            ({"switching": "cycle", "tasks": [payout(mean=2, noise=4)] * 2}, "switching matters little"),
            ({"switching": "cycle", "tasks": [payout(mean=1.9), payout(mean=2.1)]}, "within the error"),
            ({"tasks": [payout(mean=-8, noise=0.1, ramp=0.2)] * 2}, "σ² does not explain it"),
        ]
    ),
)
def test_the_cause_is_named_where_a_schedule_evens_out_the_tasks(measure, tmp_path, keys, words):
    study = SMALL | {"tasks": NOISY, "tau": 100, "rel_error": 0.1, "horizon": 300, "seeds": 1}
    (cause,) = causes(Overview([measure(study | keys, tmp_path)]))
    assert words in cause
    if words == CANCELS:
        # τ times the variance of the rates, and the noise of 4². Under curricular, the shares are 2/3 and 1/3.
        spread = 8 / 9 if keys["switching"] == "curricular" else 1
        assert float(re.search(r"would be ([\d.]+)\.", cause)[1]) == pytest.approx(100 * spread + 16, rel=0.1)


def test_a_cells_interval_takes_in_the_subsets_that_its_seeds_drew_in_the_results_and_for_tune(measure, tmp_path):
    study = POOLED | {"tasks": [LOW, HIGH, payout(mean=30)], "num_tasks": 2, "tau": 5, "rel_error": 0.4, "seeds": 3}
    rows = measure(study, tmp_path).results
    # Each seed's margin is Student's, from the spread of the logarithms, and the seeds are independent.
    margin = stats.t.ppf(0.975, 2) * np.log(rows["t_ret"]).std() * np.linalg.norm(rows["t_ret"]) / rows["t_ret"].sum()
    high = rows["t_ret"].mean() * np.exp(margin)
    assert rows["cell_t_ret_high"].tolist() == pytest.approx([high] * 3)
    metrics = trial_metrics(rows[["t_ret", "t_ret_low", "t_ret_high"]].to_dict("records"), subsets_differ=True)
    assert metrics["t_ret_high"] == pytest.approx(high)
