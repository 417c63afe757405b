import base64
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pmt_ray import InputError, load
from pmt_ray.api import write_report
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.cautions import cautions, notes
from pmt_ray.kinds.mixing.report.rewards import band_picture
from pmt_ray.kinds.mixing.report.scaling import scaling_pictures
from pmt_ray.report.labels import wrapped
from pmt_ray.report.page import report_folder
from tests.conftest import first_is_quick, without_figures
from tests.drawn import bars_of, legend_of, lines_of
from tests.toy_envs import payout

ODD_NAME = r"<script>alert(1)</script> $\nosuch$ {{ 7*7 }} [/b] 任务"


def line_names(figure):
    """The legend's labels without their exponents, which would tell lines apart by themselves."""
    return [label.partition("\nk = ")[0].replace("\n", " ") for label in legend_of(figure)]


@pytest.fixture(scope="module")
def odd_run(run_here, tmp_path_factory):
    tasks = [
        payout(ODD_NAME, mean=2, noise=1),
        payout("unpaid", mean=0),
        {"env": "Hopper-v5", "policy": "bundled"},
        "CartPole",
    ]
    study = {"tasks": tasks, "policy": "random", "switching": "cycle", "tau": 10, "horizon": 3, "seeds": 1}
    return run_here(study | {"rate_from": "same"}, tmp_path_factory.mktemp("runs") / "_$odd$ <i>")


@pytest.mark.slow
def test_the_page_holds_its_own_figures_and_they_lie_beside_it(sweep_run, tmp_path):
    runs = [load(folder := shutil.copytree(sweep_run.path, tmp_path / "copy"))]
    write_report(runs, report_folder(runs, None))
    page = (folder / "report.html").read_text()
    names = ["tau", "rel_error", "num_tasks", "running_averages", "tasks"]
    sources = re.findall(r'(?:src|href)="([^"#][^"]*)"', page)
    embedded = [base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in sources]
    assert embedded == [(folder / f"figures/{name}.png").read_bytes() for name in names]
    assert all((folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF") for name in names)


def test_figures_draw_the_means_and_ranges_over_seeds(sweep_run):
    (picture,) = (picture for picture in scaling_pictures(Overview([sweep_run])) if picture.name == "tau")
    raw, normalised = picture.figure.axes
    line = line_names(picture.figure).index("|Z| = 3, rel. error = 10%")
    seeds = sweep_run.results.query("num_tasks == 3 and rel_error == 0.1").groupby("tau")
    for axes, column in ((raw, "t_ret"), (normalised, "t_ret_normalized")):
        np.testing.assert_allclose(lines_of(axes)[line].get_xydata(), seeds[column].mean().reset_index())
        np.testing.assert_allclose(bars_of(axes)[line], seeds[column].agg(["min", "max"]))


def test_averages_stay_in_the_band_after_their_marked_entry(sweep_run):
    axes = band_picture(Overview([sweep_run])).figure.axes[0]
    low, height = axes.patches[0].get_y(), axes.patches[0].get_height()
    entries = axes.collections[0].get_offsets()
    assert len(entries) > 3
    for step, average in entries:
        (path,) = (line.get_xydata() for line in axes.lines if (line.get_xydata() == [step, average]).all(axis=1).any())
        assert not (abs(path[path[:, 0] >= step, 1] - low - height / 2) > height / 2 + 1e-9).any()


def test_pooled_episode_returns_equal_those_of_the_blocks(sweep_run):
    rows = sweep_run.results.query("cell == 7")
    store = sweep_run.trace(0).store
    blocks = [block for name in (*rows["trace"], *rows["rate_trace"]) for block in store.read_trace(name).blocks[2]]
    returns = pd.concat(pd.read_parquet(f"{sweep_run.path}/blocks/{block}.parquet") for block in blocks)[
        "episode_return"
    ]
    only = replace(sweep_run, results=rows, tasks=sweep_run.tasks.query("cell == 7"))
    pooled = Overview([only]).tasks.set_index("task").loc["CartPole", ["episodes", "mean_return", "std_return"]]
    assert pooled.tolist() == pytest.approx([returns.count(), returns.mean(), returns.std()])


def test_names_stay_text(odd_run):
    page = Path(odd_run.path, "report.html").read_text()
    assert r"&lt;script&gt;alert(1)&lt;/script&gt; $\nosuch$ {{ 7*7 }} [/b] 任务" in page
    assert "font lacks: [1] 任务." in page
    assert "<script" not in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    "words",
    [
        "The horizon is short",
        "starts are censored",
        "There is one seed",
        "ρ comes from the measured trace itself",
        "never visited (CartPole)",
        "paid no reward at all (unpaid under random)",
        "trained on Hopper-v4 and runs here on Hopper-v5",
    ],
)
def test_warnings(odd_run, words):
    assert any(words in caution for caution in cautions(Overview([odd_run])))


def test_visits_in_which_no_episode_ends_get_a_note(odd_run):
    assert any("No episode ended" in note and "(Hopper-v5" in note for note in notes(Overview([odd_run])))


@pytest.mark.slow
def test_runs_are_compared_on_the_same_axes_in_a_folder_of_their_own(sweep_run, odd_run, tmp_path):
    runs = [sweep_run, odd_run]
    write_report(runs, report_folder(runs, str(tmp_path)))
    assert (tmp_path / "figures/tau.png").exists()
    labels = line_names(scaling_pictures(Overview(runs))[0].figure)
    assert [label.split(",")[0] for label in labels] == ["sweep"] * 4 + ["_$odd$ <i>"]
    with pytest.raises(InputError, match="holds other files"):
        report_folder(runs, sweep_run.path)


@pytest.mark.slow
def test_a_long_list_of_tasks_leaves_every_line_its_own_label_inside_the_figure(sweep_run):
    tasks = "HalfCheetah, Hopper, Walker2d, Ant, Swimmer, Humanoid" + sweep_run.results["num_tasks"].astype(str)
    run = replace(sweep_run, results=sweep_run.results.assign(tasks=tasks))
    (figure,) = (picture.figure for picture in scaling_pictures(Overview([run])) if picture.name == "tau")
    figure.draw_without_rendering()
    assert len(set(line_names(figure))) == 4
    assert figure.legends[0].get_window_extent().y0 >= 0


def test_exponents_stand_below_the_panels_where_they_hide_no_data(sweep_run):
    rows = sweep_run.results.query("num_tasks == 3 and rel_error == 0.1")
    (picture,) = scaling_pictures(Overview([replace(sweep_run, results=rows.assign(t_ret=rows["tau"] ** 1.5))]))
    picture.figure.draw_without_rendering()
    raw, normalised = picture.figure.axes
    (label,) = picture.figure.legends[0].get_texts()
    assert label.get_text().endswith("\nk = 1.50 (1.50 to 1.50)")
    assert raw.get_legend() is None
    assert label.get_window_extent().y1 < normalised.get_tightbbox().y0


@pytest.mark.parametrize(
    ("other", "labels"),
    first_is_quick(
        [
            ("Hopper, Walker2d, Swimmer", ["all but Ant", "all"]),
            ("Hopper", ["Hopper", "Hopper, Walker2d, Ant, Swimmer"]),
            ("Walker2d, Hopper, Swimmer", ["Walker2d, Hopper, Swimmer", "Hopper, Walker2d, Ant, Swimmer"]),
            ("Hopper, Walker2d, Taxi", ["Hopper, Walker2d, Taxi", "Hopper, Walker2d, Ant, Swimmer"]),
        ]
    ),
)
def test_a_list_that_only_leaves_tasks_out_is_named_by_them(sweep_run, other, labels):
    whole, rows = "Hopper, Walker2d, Ant, Swimmer", sweep_run.results.query("num_tasks == 3 and rel_error == 0.1")
    results = pd.concat([rows.assign(tasks=other), rows.assign(tasks=whole, cell=rows["cell"] + 100)])
    (picture,) = scaling_pictures(Overview([replace(sweep_run, results=results)]))
    assert line_names(picture.figure) == [f"tasks = {label}" for label in labels]
    assert (whole in picture.caption) == ("all" in labels)


def test_a_label_breaks_between_its_settings():
    assert wrapped("method = resampled, rel. error = 30%", 26) == "method = resampled,\nrel. error = 30%"


def test_the_labels_of_close_errors_do_not_touch(sweep_run):
    rows = sweep_run.results.query("num_tasks == 3 and tau == 40 and rel_error == 0.1")
    errors = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
    results = pd.concat([rows.assign(cell=cell, rel_error=error) for cell, error in enumerate(errors)])
    (picture,) = scaling_pictures(Overview([replace(sweep_run, results=results)]))
    picture.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in picture.figure.axes[0].get_xticklabels() if label.get_text()]
    assert len(boxes) >= 4
    assert min(right.x0 - left.x1 for left, right in pairwise(boxes)) > 4


def test_runs_that_each_hold_part_of_a_sweep_make_one_line(sweep_run):
    rows = sweep_run.results.query("num_tasks == 3 and rel_error == 0.1")
    parts = [replace(sweep_run, path=f"/runs/{tau}", results=part) for tau, part in rows.groupby("tau")]
    (picture,) = scaling_pictures(Overview(parts))
    assert picture.figure.axes[0].lines[0].get_xdata().tolist() == [10, 40]


@pytest.mark.slow
@without_figures()
def test_a_run_copied_without_its_blocks_still_reports_and_keeps_a_users_figure(sweep_run, tmp_path):
    copy = shutil.copytree(sweep_run.path, tmp_path / "copy", ignore=shutil.ignore_patterns("blocks", "tune"))
    (copy / "figures/mine.png").touch()
    runs = [load(copy)]
    write_report(runs, report_folder(runs, None))
    assert {path.stem for path in (copy / "figures").iterdir()} == {"mine", "rel_error", "num_tasks", "tau", "tasks"}
