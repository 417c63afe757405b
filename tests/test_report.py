"""What the reports of all kinds share."""

from pmt_ray.report.drawing import legend_below, new_panels
from pmt_ray.report.text_table import setting


def test_a_legend_keeps_lines_whose_long_labels_are_cut_alike():
    figure, panels = new_panels(2, 2, 2)
    for axes in panels:
        for ending in ("lazy", "not lazy"):
            axes.plot([0, 1], label="a long name " * 20 + ending)
    legend_below(figure, 3)
    assert len(figure.legends[0].get_texts()) == 2


def test_settings_are_written_briefly():
    pairs = [("absolute_error", 1 / 3), ("tau", 0), ("tau", 10**7), ("seed", 1234), ("lazy", True), ("pool", 16.0)]
    assert [setting(*pair) for pair in pairs] == ["0.333333", "episode", "10,000,000", "1234", "True", "16"]
