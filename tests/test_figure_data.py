"""A figure draws its data, and its data are the run's results."""

import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pmt_ray
from pmt_ray.kinds.table import KINDS, kind_named
from pmt_ray.report.figures import figure_of, rendered
from tests.conftest import ROOT
from tests.drawn import bars_of, lines_of
from tests.kinds.learner.test_report import made_up

FOLDERS = {"tabular": "stored_runs/v3_tabular"}  # It has several seeds and sizes.
HUES = r"\b(red|green|blue|orange|yellow|purple|pink|colou?r)\b"


@cache
def run_of(kind):
    return made_up() if kind == "learner" else pmt_ray.load(ROOT / "tests" / FOLDERS.get(kind, f"golden/{kind}"))


@cache
def pictures_of(kind):
    return {picture.name: picture for picture in kind_named(kind).pictures([run_of(kind)]) if picture}


def drawn(kind, name):
    """The figure's data, and its panels on a user's Axes."""
    picture = pictures_of(kind)[name]
    panels = Figure().subplots(sum(map(bool, picture.panels)), squeeze=False)[:, 0]
    figure_of(picture, panels)
    return picture.data, panels


def heights(panels, gid="points"):
    return np.concatenate([line.get_ydata() for axes in panels for line in lines_of(axes, gid)])


def interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def assert_same(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "x"),
    [
        ("mixing", "num_tasks", "num_tasks"),
        ("chain", "scaling", "num_states"),
        ("chain", "update_rate", "num_states"),
        ("chain", "estimate_error", "h"),
        ("chain", "improvement", "step"),
        ("tabular", "learning_curves", "steps"),
        ("tabular", "regret_by_size", "rooms"),
        ("reinforce", "reward_rate", "num_tasks"),
        ("reinforce", "forgetting", "num_tasks"),
        ("learner", "t_ret", "step"),
    ],
)
def test_the_points_and_bars_are_those_of_the_data(kind, name, x):
    data, panels = drawn(kind, name)
    rows = data[data[x].notna() & (data["measure"] != "chance_rate")]
    points = np.concatenate([line.get_xydata() for axes in panels for line in lines_of(axes)])
    assert sorted(map(tuple, points)) == sorted(zip(rows[x], rows["value"], strict=True))
    if "low" in rows:
        rows = rows[rows["has_marker"]] if "has_marker" in rows else rows
        ends = np.concatenate([bars for axes in panels for bars in bars_of(axes)]).ravel()
        arrows = [y for axes in panels for line in lines_of(axes, "arrows") for y in line.get_ydata()]
        assert len(ends) == 2 * len(rows)
        assert np.isin(ends, rows[["low", "high"]]).sum() >= np.isfinite(ends).sum() - len(arrows)
        assert set(ends[np.isfinite(ends)]) <= {*rows["low"], *rows["high"], *arrows}


def test_mixing_times_are_the_means_over_seeds():
    run, data = run_of("mixing"), run_of("mixing").figure_data()
    keys = [key for key in data if key in run.results and key not in ("tasks", "short_horizon")]
    for measure, rows in data.groupby("measure"):
        means = run.results.groupby(keys, dropna=False)[measure].mean().reset_index()
        both = rows.merge(means)
        assert len(both) == len(rows)
        assert_same(both["value"], both[measure])


@pytest.mark.slow
def test_running_averages_are_those_of_the_trace(sweep_run):
    data, axes = sweep_run.figure_data("running_averages"), Figure().subplots()
    sweep_run.plot("running_averages", ax=axes)
    averages = data.query("measure == 'running_average'")
    assert_same(np.concatenate([line.get_xydata() for line in axes.lines[1:-1]]), averages[["steps", "value"]])
    (row,) = sweep_run.results.index[sweep_run.results["t_ret"] == data.query("measure == 't_ret'")["value"].item()]
    trace = np.asarray(sweep_run.trace(row), float)
    some = averages[::50]
    expected = [trace[start : start + steps].mean() for start, steps in zip(some["start"], some["steps"], strict=True)]
    inside = some["start"] + some["steps"] <= len(trace)
    np.testing.assert_allclose(some["value"][inside], np.array(expected)[inside], atol=1e-6)


@pytest.mark.slow
def test_each_signal_has_its_own_panels_and_each_policy_its_own_hatch():
    tasks = [{"env": "FrozenLake-v1", "signal": "info:prob"}, "CartPole"]
    keys = {"method": "direct", "tau": 20, "horizon": 20, "seeds": 1}
    run = pmt_ray.measure(tasks, ["random", lambda observation: 0], quiet=True, **keys)
    data, panels = run.figure_data("tasks"), Figure().subplots(4)
    run.plot("tasks", ax=panels)
    labels = ["info:prob per step", "info:prob per episode", "reward per step", "episode return"]
    assert [axes.get_xlabel() for axes in panels] == labels
    groups = data.sort_values("signal", kind="stable").groupby(["signal", "measure"], sort=False)
    for axes, (_, rows) in zip(panels, groups, strict=True):
        assert_same([bar.get_width() for bar in axes.patches], rows["value"])
        assert len({bar.get_hatch() for bar in axes.patches}) == 2
    both = data.merge(run.tasks, on=["task", "policy"])
    assert len(both) == 8
    assert_same(both["value"], both["reward_rate"].where(both["measure"] == "reward_rate", both["mean_return"]))


@pytest.mark.slow
def test_chain_data_are_the_exact_results():
    run = run_of("chain")
    results = run.results.set_index("num_states")
    diameters = run.figure_data().query("measure == 'best_diameter'")
    assert_same(diameters["value"], results.loc[diameters["num_states"], "best_diameter"])
    rates = run.figure_data("update_rate")
    assert_same(1 / rates["value"], [results.at[row.num_states, row.measure[2:]] for row in rates.itertuples()])
    data, panels = drawn("chain", "stationary")
    assert_same(data.groupby("line")["value"].sum(), [1, 1])
    assert sorted(np.concatenate([axes.images[0].get_array().compressed() for axes in panels])) == sorted(data["value"])


@pytest.mark.parametrize("name", ["learning_curves", "regret_by_size"])
def test_regrets_have_students_intervals(name):
    run = run_of("tabular")
    data = run.figure_data(name).rename(columns={"world": "env"})
    keys = ["env" if name == "learning_curves" else "rooms", "agent", "steps"]
    for cell, regrets in run.results.groupby(keys)["regret"]:
        row = data.set_index(keys).loc[cell]
        assert_same(row[["value", "low", "high"]], [regrets.mean(), *interval(regrets)])


def test_rates_keep_their_intervals_in_the_data_and_their_bounds_in_the_figure():
    data, panels = drawn("reinforce", "reward_rate")
    rates = data.query("measure == 'reward_rate'").set_index(["learner", "tau"])
    for cell, seeds in run_of("reinforce").results.groupby(["learner", "tau"])["reward_rate"]:
        assert_same(rates.loc[cell, ["value", "low", "high"]], [seeds.mean(), *interval(seeds)])
    assert rates["high"].max() > 1.5
    assert all(-0.1 < axes.get_ylim()[0] < axes.get_ylim()[1] < 1.1 for axes in panels)


def test_a_learners_measures_have_students_intervals():
    data, panels = drawn("learner", "against_tau")
    assert_same(heights(panels), data["value"])
    assert_same(np.concatenate([bars_of(axes)[0] for axes in panels]), data[["low", "high"]].fillna(0.8))
    for row in data.query("measure != 'online_reward_rate'").itertuples():
        seeds = run_of("learner").results.query(f"tau == {row.tau}")[row.measure]
        assert_same([row.value, row.low, row.high], [seeds.mean(), *interval(seeds)])


@pytest.mark.parametrize(("kind", "table"), [("reinforce", "curves"), ("learner", "checkpoints")])
def test_a_heat_map_is_its_data_and_the_stored_curves(kind, table):
    (data, panels), run = drawn(kind, "task_rates"), run_of(kind)
    assert_same(np.concatenate([axes.collections[0].get_array().ravel() for axes in panels]), data["value"])
    stored = run.tables[table].merge(run.results.filter(["cell", "learner", "tau"]).drop_duplicates())
    both = data.merge(stored)
    assert len(both) == len(data)
    assert_same(both["value"], both["reward_rate"])


@pytest.mark.parametrize("kind", KINDS)
def test_captions_name_no_hue(kind):
    assert [name for name, picture in pictures_of(kind).items() if re.search(HUES, picture.caption, re.I)] == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_goes_on_one_axes_and_has_no_bands(kind):
    for picture in pictures_of(kind).values():
        axes = Figure().subplots()
        assert figure_of(picture, axes).axes == [axes]
        assert axes.has_data()
        assert not [each for each in axes.collections if "PolyCollection" in type(each).__name__]


@pytest.mark.slow
def test_the_data_lie_beside_the_figure():
    run = run_of("tabular")
    files, _ = rendered(lambda: kind_named("tabular").pictures([run]))
    stored = pd.read_csv(io.BytesIO(files["figures/learning_curves.csv"]))
    inert = run.figure_data().replace("^=", "'=", regex=True)  # A spreadsheet must not run a name.
    pd.testing.assert_frame_equal(stored, inert, check_dtype=False)
    assert set(files) <= set(kind_named("tabular").report_paths())


def test_an_estimate_and_a_comparison_draw_their_data_on_a_users_axes():
    a, b = np.random.default_rng(0).normal([[2.1], [2]], 1, (2, 5000))
    found, panels = pmt_ray.estimate(a), Figure().subplots(2)
    data = found.figure_data()
    assert found.plot(ax=panels) is panels[0].figure
    levels = data.query("measure == 'mean_reward'")
    assert_same(panels[0].patches[0].get_data().values, levels["value"])
    means = [a[int(row.from_step) : int(row.step)].mean() for row in levels.itertuples()]
    np.testing.assert_allclose(levels["value"], means)
    rate = [found.reward_rate, found.reward_rate_low, found.reward_rate_high]
    assert_same([line.get_ydata()[0] for line in panels[0].lines], rate)
    paths = np.concatenate([line.get_xydata() for line in panels[1].lines[:-2]])
    assert_same(paths, data.query("measure == 'running_average'")[["step", "value"]])

    gap, axes = pmt_ray.compare(a, b), Figure().subplots()
    gap.plot(ax=axes)
    levels = gap.figure_data().query("measure == 'mean_reward'")
    assert_same(np.concatenate([stairs.get_data().values for stairs in axes.patches]), levels["value"])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["A", "B"]
