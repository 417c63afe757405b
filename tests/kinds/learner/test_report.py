"""The learner report, on made-up runs whose answers are known."""

import html
import json
import re
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pmt_ray.api import plan_study
from pmt_ray.kinds.learner import pictures
from pmt_ray.kinds.learner.keys import LearnerCell
from pmt_ray.kinds.learner.kind import KIND
from pmt_ray.kinds.learner.overview import Overview
from pmt_ray.kinds.table import load_study
from pmt_ray.report.figures import figure_files
from pmt_ray.report.over_seeds import joined
from pmt_ray.study.stored_run import Run
from tests.conftest import ROOT, first_is_quick
from tests.drawn import bars_of
from tests.envs.test_switching_env import played
from tests.kinds.learner.test_measures import STUDY

MEASURES = "reward_rate episode_return online_reward_rate myopic_gap forgetting forward_transfer t_ret".split()  # noqa: SIM905
FALLING = {0: 0.9, 100: 0.9, 1000: 0.7, 10_000: 0.5}


def made_up(scores=FALLING, agents=("ppo",), seeds=5, tasks=("a", "b"), diverged=(), path="/runs/one", **columns):
    """`scores` has the mean at each τ. Seeds differ far more than τ does, so only a paired test sees a fall."""
    rng, rows, checkpoints = np.random.default_rng(0), [], []
    keys = {key: field.get_default() for key, field in LearnerCell.model_fields.items() if not field.is_required()}
    keys |= {"tasks": ", ".join(tasks), "num_tasks": len(tasks), "judged_by": "reward_rate", "seeds": seeds}
    for (cell, (agent, tau)), repeat in product(enumerate(product(agents, scores)), range(seeds)):
        rate = scores[tau] + 0.3 * repeat + 0.01 * (-1) ** (repeat + cell) + rng.normal(0, 0.002)
        values = [rate, 500 - 100 * rate, 0.8, 1 - scores[tau] + rng.normal(0, 0.02), rng.normal(0.2, 0.05), 0.1]
        measures = dict(zip(MEASURES, [*values, (tau + 20) * rng.lognormal()], strict=True))
        is_lost = (tau, repeat) in diverged
        rows.append(
            keys
            | {"cell": cell, "tau": tau, "agent": agent, "algorithm": "sb3:ppo", "settings": "{}", "repeat": repeat}
            | {"n_envs": 2}
            | {"learner_seed": 2**31 + repeat, "tasks_visited": len(tasks), "diverged": is_lost, "cut_episodes": 0.0}
            | {"discount_horizon": 100.0, "rollout_steps": 2048.0, "buffer_steps": np.nan}
            | (dict.fromkeys(MEASURES, np.nan) if is_lost else measures)
            | columns
        )
        for mark in range(2 if is_lost else 5):
            shared = {"cell": cell, "repeat": repeat, "checkpoint": mark, "step": 1000 * mark + repeat * (mark > 0)}
            shared["t_ret"] = (tau + 20) * rng.lognormal()
            for task, name in enumerate(tasks):
                own = {"task": task, "task_name": name, "trained": mark > 0 and mark % len(tasks) == task}
                checkpoints.append(shared | own | {"reward_rate": rng.normal(-5), "episode_return": rng.normal(90)})
    tuning = pd.DataFrame(columns=["cell", "agent", "settings", "repeat", "diverged", "chosen"])
    tables = {"results": pd.DataFrame(rows), "checkpoints": pd.DataFrame(checkpoints), "tuning": tuning}
    return Run(path, tables["results"], pd.DataFrame(), {"kind": "learner", "versions": {}, "warnings": []}, tables)


def at(run, tau, measure="reward_rate"):
    return run.results.loc[run.results["tau"] == tau, measure].to_numpy()


def printed(run, capsys):
    KIND.summary([run]).print()
    return capsys.readouterr().out


def drawn(run, picture, *arguments):
    overview = Overview([run])
    return picture("name", pictures.sheets_of(overview)[0], *arguments).figure


def test_the_difference_from_the_baseline_is_a_paired_t_test():
    run = made_up(diverged=[(1000, 1), (0, 3)])
    for tau, found in Overview([run]).verdicts[0].differences.items():
        expected = stats.ttest_rel(at(run, tau), at(run, 0), nan_policy="omit").confidence_interval()
        assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected)


def test_cells_with_other_seeds_get_welchs_interval():
    run = made_up(diverged=[(1000, 1)])
    run.results["learner_seed"] += 10 * run.results["cell"]
    (verdict,) = Overview([run]).verdicts
    for tau, found in verdict.differences.items():
        expected = stats.ttest_ind(at(run, tau), at(run, 0), equal_var=False, nan_policy="omit").confidence_interval()
        assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected)
    assert verdict.onset is None
    assert "unpaired" in verdict.entry(100)


@pytest.mark.parametrize(
    ("keys", "onset", "words"),
    first_is_quick(
        [
            ({}, 1000, "ppo is measurably worse than its every-episode baseline from τ = 1,000 on, where it is 0.20"),
            ({"scores": {0: 0.9, 10: 0.5, 100: 0.9, 1000: 0.5}}, 1000, "from τ = 1,000 on"),
            ({"scores": {0: 0.9, 10: 0.5, 100: 0.9}}, None, "at τ = 10, but is not shown to be at the longest τ, 100."),
            (
                {"scores": {0: 0.5, 10: 0.5, 100: 0.9}},
                None,
                "is not measurably worse than its every-episode baseline at",
            ),
            ({"scores": {10: 0.9, 100: 0.5}}, None, "for ppo: there is no cell with tau: episode"),
            ({"scores": {0: 0.9}}, None, "there is no τ but episode"),
            ({"seeds": 1}, None, "one seed gives no interval"),
            ({"diverged": [(1000, 0), (1000, 1)]}, 1000, "Seeds that diverged are left out: 2 of 5 at τ = 1,000."),
            ({"diverged": list(product([10_000], range(5)))}, None, "At τ = 10,000, too few seeds have a score"),
            ({"diverged": list(product(FALLING, range(5)))}, None, "ppo cannot be compared"),
            ({"judged_by": "episode_return"}, None, "After training, the episode return over all tasks"),
        ]
    ),
)
def test_each_agent_has_a_sentence(keys, onset, words, capsys):
    run = made_up(**keys)
    assert Overview([run]).verdicts[0].onset == onset
    assert words in printed(run, capsys)


def test_a_rounding_error_is_not_a_finding():
    run = made_up()
    run.results["reward_rate"] = np.where(run.results["tau"], 0.3, 0.1 + 0.2)
    assert Overview([run]).verdicts[0].onset is None


def test_an_interval_with_no_width_is_pointed_out(capsys):
    run = made_up()
    assert "no width" not in printed(run, capsys)
    run.results["reward_rate"] = np.where(run.results["tau"], 0.1, 0.25)
    assert "All 5 seeds agree there" in printed(run, capsys)


def test_diverged_seeds_are_counted_beside_the_mean_of_the_rest(capsys):
    run = made_up(diverged=[(100, 0), (100, 4)])
    low, high = stats.ttest_1samp(at(run, 100)[1:4], 0).confidence_interval()
    mean, text = f"{(low + high) / 2:.3f} ± {(high - low) / 2:.3f}", printed(run, capsys)
    assert re.search(rf"\n +100 +{mean} .* 2 of 5 diverged", text)
    assert "2 of 5 for ppo at τ = 100. Means and comparisons are of the rest" in text
    row = KIND.summary([run]).table().rows[1]
    assert [*row[:2], row[-1]] == ["100", mean, "2 of 5 diverged"]


def test_a_small_rate_keeps_its_digits(capsys):
    assert "0.000123 ± 0" in printed(made_up(reward_rate=0.000123), capsys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seeds": 1}, "one seed has no interval"),
        ({"tasks_visited": 1}, "trained on one task alone"),
        ({"myopic_gap": np.nan}, "Raise checkpoints"),
        ({"cut_episodes": 0.25}, "25% of the evaluated episodes were cut off"),
        ({"t_ret": np.nan}, "Set epsilon"),
        ({"reward_rate": np.nan}, "have no score"),
    ],
)
def test_each_doubt_has_one_caution(keys, words):
    (caution,) = Overview([made_up(**keys)]).cautions()
    assert words in caution


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"tasks": ["a"]}, "With a single task"), ({"judged_by": "episode_return"}, "in units of return")],
)
def test_what_asks_nothing_of_the_reader_is_a_note(keys, words):
    overview = Overview([made_up(**keys)])
    (note,) = overview.notes()
    assert (words in note, overview.cautions()) == (True, [])


def test_a_sound_run_has_only_the_warnings_that_it_recorded():
    run = made_up()
    run.manifest["warnings"].append("Mind the gap.")
    assert Overview([run]).cautions() == ["Mind the gap."]


def test_a_search_gives_its_winners_and_does_not_split_a_line():
    run = made_up({0: 0.9, 100: 0.5})
    points = [json.dumps({"gamma": 0.9, "lr": lr}) for lr in (0.1, 0.2)]
    run.results["settings"] = np.repeat(points, 5)
    run.results["checkpoints"] = np.repeat([10, 20], 5)
    assert "other settings at one τ" in Overview([run]).cautions()[0]
    trials = [
        {"cell": cell, "settings": points[point], "diverged": cell > point, "chosen": cell == point}
        for cell, point in product(range(2), repeat=2)
    ]
    overview = Overview([replace(run, tables=run.tables | {"tuning": pd.DataFrame(trials)})])
    assert [line.label for line in overview.lines] == ["ppo"]
    assert overview.cautions() == []
    assert overview.searches_table().rows == [
        ["ppo", "episode", "lr: 0.1", "2", "0 of 2"],
        ["ppo", "100", "lr: 0.2", "2", "1 of 2"],
    ]


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({}, ["ppo"]),
        ({"scores": FALLING}, ["ppo (one)", "ppo (two)"]),
        ({"settings": '{"lr": 1}'}, ["ppo (one)", "ppo (two)"]),
        ({"algorithm": "rllib:ppo"}, ["ppo (algorithm = sb3:ppo)", "ppo (algorithm = rllib:ppo)"]),
        ({"steps": 500}, ["ppo (steps = 100,000)", "ppo (steps = 500)"]),
    ],
)
def test_runs_share_a_line_only_if_they_have_the_same_learner_at_other_taus(keys, labels):
    runs = [made_up({0: 0.9}), made_up(**{"scores": {100: 0.5}} | keys, path="/runs/two")]
    assert [line.label for line in Overview(runs).lines] == labels


def test_scores_in_other_units_are_drawn_apart():
    runs = [made_up(), made_up(judged_by="episode_return", path="/runs/two")]
    assert [sheet.score for sheet in pictures.sheets_of(Overview(runs))] == ["reward_rate", "episode_return"]


def test_the_figure_against_tau_has_students_intervals_and_marks_the_onset():
    run = made_up(agents=["_mine"])
    figure = drawn(run, pictures.against_tau)
    for axes, measure in zip(figure.axes, ["reward_rate", None, "forgetting", "myopic_gap"], strict=True):
        assert [label.get_text() for label in axes.get_xticklabels()] == ["episode", "100", "1,000", "10,000"]
        if measure:
            expected = [stats.ttest_1samp(at(run, tau, measure), 0).confidence_interval() for tau in FALLING]
            np.testing.assert_allclose(bars_of(axes)[0], expected)
    (ring,) = (line for line in figure.axes[0].lines if line.get_gid() == "onset")
    np.testing.assert_allclose(ring.get_xydata(), [[2, at(run, 1000).mean()]])
    assert [text.get_text().strip() for text in figure.legends[0].get_texts()] == ["_mine"]


def test_the_heat_map_has_a_seed_that_finished_on_a_scale_that_fits():
    run = made_up({100: 0.5}, diverged=[(100, 0)], judged_by="episode_return")
    axes = drawn(run, pictures.tasks_over_training, joined({"one": run}, "checkpoints")).axes[0]
    own = run.tables["checkpoints"].query("repeat == 1 and checkpoint > 0")["episode_return"].to_numpy()
    np.testing.assert_array_equal(axes.collections[0].get_array(), own.reshape(4, 2).T)
    assert axes.collections[0].get_clim() == (own.min(), own.max())
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]


def test_a_mark_of_training_is_no_longer_than_its_visit():
    run = made_up({3: 0.5})
    axes = drawn(run, pictures.tasks_over_training, joined({"one": run}, "checkpoints")).axes[0]
    assert {end[0] - start[0] for start, end in axes.collections[1].get_segments()} == {6}, "two environments"


@pytest.mark.slow
@pytest.mark.parametrize("checkpoints", [4, pytest.param(25, marks=pytest.mark.slow)])
def test_a_mark_of_training_lies_within_its_geometric_visit(checkpoints, measure, tmp_path):
    study = STUDY | {"tau": 20, "visit_length": "geometric", "steps": 300, "checkpoints": checkpoints}
    run, (cell,) = measure(study, tmp_path / "run"), plan_study(load_study(study)).cells
    env = cell.trial(cell.points[0], 0).new_life().envs[0]
    tasks = np.array(played(env, 300)[0])
    began = [0, *np.flatnonzero(np.diff(tasks)) + 1]
    axes = drawn(run, pictures.tasks_over_training, joined({"run": run}, "checkpoints")).axes[0]
    before = 0
    for (start, row), (end, _) in axes.collections[1].get_segments():
        assert (start, row) == (max(before, *(step for step in began if step < end)), tasks[int(end) - 1] + 1)
        before = end
    assert before == 300


def test_t_ret_has_intervals_of_its_logarithm_beside_the_horizons():
    run = made_up({1000: 0.5})
    (axes,) = drawn(run, pictures.t_ret_along_training, joined({"one": run}, "checkpoints")).axes
    times = run.tables["checkpoints"].query("task == 0").groupby("checkpoint")["t_ret"]
    expected = [np.exp(stats.ttest_1samp(np.log(own), 0).confidence_interval()) for _, own in times]
    np.testing.assert_allclose(bars_of(axes)[0], expected)
    levels = {line.get_gid(): line.get_ydata()[0] for line in axes.lines if line.get_gid() not in (None, "points")}
    assert levels == {"discount_horizon": 100, "rollout_steps": 2048}


@pytest.mark.slow
def test_a_users_names_stay_text():
    name = r"<b>$\nonsense$"
    files = KIND.report([made_up({0: 0.9, 100: 0.5}, agents=[name], tasks=[name, "b"])])
    assert set(files) == {
        "report.html",
        "methods.tex",
        "methods.bib",
        "summary.csv",
        "summary.tex",
        *figure_files(["against_tau", "task_rates", "t_ret"]),
    }
    page = files["report.html"].decode()
    assert "<b>" not in page
    assert page.count("<img") == 3
    assert f"{name} is measurably worse" in html.unescape(page)


@pytest.mark.slow
def test_a_run_whose_seeds_all_diverged_has_a_report():
    run = made_up({0: 0.9, 100: 0.5}, seeds=2, diverged=list(product([0, 100], range(2))))
    run.tables["checkpoints"] = run.tables["checkpoints"].query("checkpoint == 0")
    page = KIND.report([run])["report.html"].decode()
    assert "No seed is left" in page
    assert page.count("<td>2 of 2 diverged</td>") == 2


def test_many_agents_are_shared_out_among_figures():
    overview = Overview([made_up({0: 0.9}, agents=[f"agent {number}" for number in range(20)], seeds=2)])
    assert [len(sheet.lines) for sheet in pictures.sheets_of(overview)] == [7, 7, 6]


@pytest.mark.slow
def test_the_terminal_summary_does_not_load_matplotlib():
    code = "import sys, pmt_ray.kinds.learner.summary; print('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT).stdout == "False\n"
