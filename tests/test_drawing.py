"""What the figures of all kinds share: their looks, their labels, and drawing on a user's Axes."""

import re
import warnings
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import pmt_ray
from pmt_ray import InputError
from pmt_ray.report import figures
from pmt_ray.report.drawing import Picture
from pmt_ray.report.labels import tick_only, wrapped
from pmt_ray.report.series import SHADES, draw_series, looks, ordered_looks, view_of, with_markers
from tests.conftest import ROOT
from tests.drawn import bars_of, legend_of, lines_of

ODD = r"_$\nonsense$"


def golden(kind):
    return pmt_ray.load(ROOT / "tests/golden" / kind)


def picture_of(*panels, name="name"):
    return Picture(name, "title", "caption", pd.DataFrame(), panels)


def test_series_differ_in_more_than_colour():
    assert len({(look.marker, look.dashes) for look in looks(48)}) == 48
    assert len({look.marker for look in looks(8)}) == len({look.hatch for look in looks(8)}) == 8


def test_shades_and_ordered_series_grow_lighter():
    for colours in (SHADES(np.linspace(0, 1, 30)), [look.colour for look in ordered_looks(8)]):
        assert (np.diff([np.dot(to_rgb(colour), [0.299, 0.587, 0.114]) for colour in colours]) > 0).all()


def test_bars_at_one_place_are_drawn_apart_and_keep_their_data():
    axes, rows = Figure().subplots(), pd.DataFrame({"value": [2.0], "low": [1.0], "high": [3.0]})
    for look in looks(8):
        draw_series(axes, [10], rows, look)
    assert [line.get_xydata().tolist() for line in lines_of(axes)] == [[[10, 2]]] * 8
    pixels = [bars.get_transform().transform((10, 2))[0] for bars in axes.collections]
    assert np.diff(pixels).min() > 2 * axes.figure.dpi / 72, "twice the width of a bar"


def test_long_series_take_turns_to_have_markers():
    rows = with_markers(pd.DataFrame({"line": np.repeat(range(4), 21), "step": np.tile(range(21), 4)}), "line")
    marked = rows[rows["has_marker"]]
    assert marked["step"].is_unique
    assert marked.groupby("line").size().between(4, 6).tolist() == [True] * 4


def test_a_bar_ends_in_an_arrow_at_a_natural_bound():
    axes, rows = Figure().subplots(), pd.DataFrame({"value": [0.3, 0.8], "low": [-4, 0.7], "high": [4.6, 0.9]})
    draw_series(axes, [1, 2], rows, looks(1)[0], view=view_of(rows, (0, 1)))
    assert bars_of(axes)[0].tolist() == [[0, 1], [0.7, 0.9]]
    assert [line.get_xydata().tolist() for line in lines_of(axes, "arrows")] == [[[1, 0]], [[1, 1]]]


def test_a_long_name_breaks_between_its_parts():
    assert wrapped("sb3:logs/ppo/HalfCheetah-v5/best_model.zip", 26) == "sb3:logs/ppo/HalfCheetah-\nv5/best_model.zip"
    assert wrapped("HalfCheetah(gravity=0.53125)", 24) == "HalfCheetah(gravity=\n0.53125)"


def test_a_legend_keeps_lines_whose_long_labels_are_cut_alike():
    def panel(axes):
        for ending in ("lazy", "not lazy"):
            axes.plot([0, 1], label="a long name " * 50 + ending)

    first, second = legend_of(picture_of(panel, panel).figure)
    assert first == second


def test_text_that_the_font_lacks_is_numbered_wherever_it_stands():
    def panel(axes):
        axes.plot([0, 1], label="走る 🏃, τ = 10")
        axes.set_yticks([0, 1], [wrapped("任务" * 10, 8), "Ærø Задача"])
        axes.set_title("दौड़ना and " + "任务" * 10)

    picture = picture_of(panel)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each letter that it cannot draw.
        picture.render("png")

    def spelled_out(text):
        return re.sub(r"\[\d\]", lambda mark: picture.key[mark[0]], text.get_text())

    (axes,) = picture.figure.axes
    texts = [*axes.get_yticklabels(), axes.title, *picture.figure.legends[0].get_texts()]
    assert list(map(spelled_out, texts)) == ["任务" * 10, "Ærø Задача", "दौड़ना and " + "任务" * 10, "走る 🏃, τ = 10"]
    assert (len(picture.key), texts[1].get_text()) == (3, "Ærø Задача")


def test_only_the_figure_that_is_asked_for_is_drawn():
    drawn = []
    pictures = [picture_of(partial(lambda name, axes: drawn.append(name), name), name=name) for name in "abc"]
    figures.figure_data(lambda: pictures, "a")
    figures.plot(lambda: pictures, "b.png", None)
    assert drawn == ["b"]


def test_a_users_axes_keep_their_style_and_the_rest_of_their_figure():
    with matplotlib.rc_context({"font.size": 17, "font.family": "serif"}):
        settings, figure = dict(matplotlib.rcParams), Figure()
        mine, other = figure.subfigures(1, 2)[0].subplots(2)
        place, size = other.get_position().bounds, figure.get_size_inches().tolist()
        assert golden("reinforce").plot(ax=mine) is figure
        assert dict(matplotlib.rcParams) == settings
    texts = [mine.xaxis.label, *mine.get_legend().get_texts()]
    assert [text.get_text() for text in texts] == ["number of tasks |Z|", "switch every episode", "τ = 50", "chance"]
    assert {(text.get_fontsize(), *text.get_fontfamily()) for text in texts} == {(17, "serif")}
    assert (figure.axes, figure.legends, other.has_data()) == ([mine, other], [], False)
    assert (other.get_position().bounds, figure.get_size_inches().tolist()) == (place, size)


def test_names_stay_text_on_a_users_axes_and_their_own_mathematics_does_not():
    def panel(axes):
        draw_series(axes, [1], pd.DataFrame({"value": [1]}), looks(1)[0], ODD)
        tick_only(axes.yaxis, [1], [ODD])
        axes.set(title=ODD, ylabel=ODD)

    axes = Figure().subplots()
    axes.set_xlabel("$x^2$")
    figures.figure_of(picture_of(panel), axes).draw_without_rendering()  # As mathematics, the name would raise.
    assert [text.get_text().strip() for text in axes.get_legend().get_texts()] == [ODD]
    assert axes.xaxis.label.get_parse_math()


def test_a_large_legend_goes_below_a_users_small_axes():
    def panel(axes):
        for number, look in enumerate(looks(3)):
            draw_series(axes, [1], pd.DataFrame({"value": [1]}), look, f"method = resampled, rel. error = {number}%")
        axes.set_xlabel("steps")

    axes = Figure(figsize=(3.3, 3), layout="constrained").subplots()
    figure = figures.figure_of(picture_of(panel), axes)
    figure.draw_without_rendering()
    box = axes.get_legend().get_window_extent()
    assert 0 <= box.y0 < box.y1 < axes.xaxis.label.get_window_extent().y0
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1


def test_each_panel_takes_an_axes_and_other_counts_are_refused():
    run, grid = golden("reinforce"), Figure().subplots(2, 2)
    run.plot("reward_rate", ax=grid[0])
    assert [axes.get_title() for axes in grid[0]] == ["reinforce", "replay"]
    with pytest.raises(
        InputError, match=r"has 2 panels, so give 2 Axes, or one for the first panel alone\. You gave 4"
    ):
        run.plot(ax=grid)
    with pytest.raises(InputError, match="give a matplotlib Axes, or a list or array of them, not Figure"):
        run.plot(ax=Figure())
    with pytest.raises(InputError, match="Axes are given as ax="):
        run.plot(grid[1, 0])
    assert not any(axes.has_data() for axes in grid[1])


def test_an_unknown_name_is_answered_with_the_runs_own():
    run = golden("tabular")
    for ask in (run.plot, run.figure_data):
        with pytest.raises(InputError, match=r"no figure named 'regret_by_size'\. Its figures are learning_curves\.$"):
            ask("regret_by_size")
