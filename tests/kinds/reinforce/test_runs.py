import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis
from scipy import stats

import pmt_ray
from pmt_ray.api import write_report
from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.kinds.reinforce.kind import KIND
from pmt_ray.kinds.reinforce.overview import Overview
from pmt_ray.kinds.reinforce.pictures import heat_maps, rate_picture
from pmt_ray.kinds.reinforce.plan import SeedBatch
from pmt_ray.kinds.reinforce.runner import compute
from pmt_ray.kinds.table import load_study
from pmt_ray.report.page import report_folder
from pmt_ray.storage import Folder
from tests.conftest import ROOT
from tests.drawn import bars_of, lines_of

pytestmark = pytest.mark.slow  # They train.

STUDY = {
    "kind": "reinforce",
    "size": 4,
    "episode_cap": 30,
    "num_tasks": [1, 64],
    "tau": ["episode", 200],
    "steps": 1000,
    "seeds": 5,
    "tracked_tasks": 3,
    "include": [
        {"learner": "replay", "num_tasks": 64, "tau": 200},
        {"learner": "ppo", "num_tasks": 64, "tau": 200, "seeds": 1},
    ],
}
STORED = ROOT / "tests/stored_runs/v3_reinforce"


@pytest.fixture(scope="module")
def run(run_undrawn, tmp_path_factory):
    return run_undrawn(STUDY, tmp_path_factory.mktemp("runs") / "cube")


def test_trials_give_what_one_process_gives(run):
    assert run.results.groupby("cell").size().tolist() == [5, 5, 5, 5, 5, 1]
    assert run.results.groupby("cell")["tau"].first().tolist() == [0, 200, 0, 200, 200, 200]
    for number, cell in enumerate(load_study(STUDY).cells):
        expected = pd.DataFrame(compute(SeedBatch(cell, range(cell.seeds)))["rows"])
        found = run.results[run.results["cell"] == number].reset_index()
        pd.testing.assert_frame_equal(found[expected.columns], expected)


def test_tune_has_each_cell_with_its_mean(run, experiment_of):
    trials = ExperimentAnalysis(experiment_of(run)).dataframe().sort_values("config/cell")
    np.testing.assert_allclose(trials["reward_rate"], run.results.groupby("cell")["reward_rate"].mean())


def test_a_changed_study_trains_only_its_new_cells(run, run_undrawn, tmp_path, capsys):
    folder = shutil.copytree(run.path, tmp_path / "wider")
    wider = STUDY | {"num_tasks": 64, "tau": [200, 500], "include": []}
    KIND.print_plan(load_study(wider), Folder.at(folder), 1)
    assert "Steps: 10,000, of which 5,000 are not yet in" in capsys.readouterr().out

    again = run_undrawn(wider, folder)
    assert again.manifest["seeds_trained"] == 5
    assert again.results["reward_rate"][:5].tolist() == run.results.query("cell == 3")["reward_rate"].tolist()
    assert sorted(path.name for path in folder.glob("figures/*.png")) == [
        "forgetting.png",
        "reward_rate.png",
        "task_rates.png",
    ]


def test_figure_3_shows_students_intervals_and_chance(run):
    picture = rate_picture(Overview([run]))
    axes, rows = picture.figure.axes[0], picture.data.query("learner == 'reinforce' and tau == 200")
    assert lines_of(axes)[1].get_label() == "τ = 200"
    np.testing.assert_allclose(bars_of(axes)[1], rows[["low", "high"]].clip(0, 1))
    for count, low, high in rows[["num_tasks", "low", "high"]].itertuples(index=False):
        rates = run.results.query(f"learner == 'reinforce' and tau == 200 and num_tasks == {count}")["reward_rate"]
        assert (low, high) == pytest.approx(stats.ttest_1samp(rates, 0).confidence_interval())
    (chance,) = (line for line in axes.lines if line.get_label() == "chance")
    expected = run.results.query("learner == 'reinforce'").groupby("num_tasks")["chance_rate"].mean()
    np.testing.assert_allclose(chance.get_ydata(), expected)


def test_the_heat_map_shows_the_stored_curves(run):
    panel = next(heat_maps(Overview([run]))).figure.axes[3]
    curves = run.tables["curves"].query("cell == 3 and step > 0").sort_values(["task", "step"])
    np.testing.assert_array_equal(panel.collections[0].get_array(), curves["reward_rate"].to_numpy().reshape(3, 50))


def test_the_terminal_gives_means_and_warns_of_a_lone_seed(run, capsys):
    KIND.summary([run]).print()
    printed = capsys.readouterr().out
    means = run.results.groupby("cell")["reward_rate"].mean()
    assert re.search(rf"reinforce +64 +episode +5 +{means[2]:.3f} ± ", printed)
    assert re.search(rf"reinforce +64 +200 +5 +{means[3]:.3f} ± ", printed)
    assert re.search(rf"ppo +64 +200 +1 +{means[5]:.3f} +0\.", printed)
    assert re.search("τ +seeds +reward rate +chance", printed)
    assert "one seed has no interval" in printed


def test_the_baseline_is_compared_seed_by_seed(run, capsys):
    rates = run.results.pivot(index="repeat", columns="cell", values="reward_rate")
    found = Overview([run]).verdicts["reinforce", 64].differences[200]
    expected = stats.ttest_rel(rates[3], rates[2]).confidence_interval()
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected)

    worse = replace(run, results=run.results.assign(reward_rate=run.results.eval("reward_rate - (cell == 3)")))
    KIND.summary([worse]).print()
    sentence = "reinforce at |Z| = 64 is measurably worse than its every-episode baseline from τ = 200 on"
    assert sentence in capsys.readouterr().out
    rings = [line for line in rate_picture(Overview([worse])).figure.axes[0].lines if line.get_gid() == "onset"]
    np.testing.assert_allclose(rings[-1].get_xydata(), [[64, rates[3].mean() - 1]])


def test_an_older_run_has_its_online_rate_and_no_gap():
    stored = pmt_ray.load(STORED)
    assert stored.results["online_reward_rate"].equals(stored.results["training_rate"])
    assert stored.tables["results"]["myopic_gap"].isna().all()


def test_settings_are_ranked_by_their_mean_over_cells(run):
    base = run.results.query("learner == 'reinforce'")
    better = base.assign(cell=base["cell"] + 4, lr=0.5, reward_rate=base["reward_rate"] + 1)
    ranking = Overview([replace(run, results=pd.concat([base, better]))]).ranking_table()
    assert ranking.headings == ["lr", "mean reward rate"]
    assert ranking.rows[0][0] == "0.5"
    assert ranking.rows[0][1].startswith(f"{better['reward_rate'].mean():.3f}")
    assert Overview([run]).ranking_table() is None, "its learners were run on different cells"


def test_a_stored_run_opens_and_is_compared_with_a_new_one(run, tmp_path):
    stored = pmt_ray.load(shutil.copytree(STORED, tmp_path / "<i>$old$"))
    assert dict(stored.results.dtypes) == dict(run.results.dtypes)
    write_report([stored, run], report_folder([stored, run], str(tmp_path / "both")))
    page = (tmp_path / "both/report.html").read_text()
    assert "&lt;i&gt;$old$" in page
    assert "<i>" not in page
    for results in (stored.results, run.results):
        assert f"<td>{results.query('cell == 0')['reward_rate'].mean():.3f} ± " in page


def test_every_key_and_column_is_described(run):
    manual = (ROOT / "docs/reference/reinforce.md").read_text(encoding="utf-8")
    assert [
        name for name in {*ReinforceCell.model_fields, *run.results, *run.tables["curves"]} if f"`{name}`" not in manual
    ] == []
