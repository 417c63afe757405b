"""An interval that a pool cannot bound stays open, and says so, in everything that reads it."""

import json
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from pmt_ray.kinds.mixing.analysis.averages import with_cell_means
from pmt_ray.kinds.mixing.analysis.fits import exponent
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.measures import trial_metrics
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.scaling import scaling_pictures
from pmt_ray.report.words import span
from tests.conftest import pmt_here
from tests.drawn import lines_of
from tests.synthetic import Rare, Tasks
from tests.toy_envs import Payout, payout


class Lottery(Payout):
    def step(self, action):
        return np.zeros(1, np.float32), float(self.np_random.random() < self.mean), False, False, {}


gym.register("Lottery-v0", Lottery)
LOTTERY = {"env": f"{__name__}:Lottery-v0", "kwargs": {"mean": 0.01}}
RARE = {"tasks": [LOTTERY], "policy": "random", "method": "resampled", "rel_error": 0.5, "seeds": 1}


@pytest.fixture(scope="module")
def truth():
    """From direct traces. With one task, it is the same at every τ."""
    return Tasks((1,), 0, rel_error=0.5, factors=Rare(0.01)).truth(4, 10_000, np.random.default_rng(0))[0]


@pytest.fixture(scope="module")
def open_run(run_here, tmp_path_factory):
    """Its pools hold a few rewards at the first τ, and over a hundred at the second."""
    return run_here(RARE | {"tau": [20, 1000], "seeds": 2}, tmp_path_factory.mktemp("runs") / "open")


def test_the_results_the_fit_and_the_page_leave_the_end_open(open_run, truth):
    few, many = open_run.results.groupby("cell").first().itertuples()
    assert 1 <= few.cell_t_ret_low < few.cell_t_ret < few.cell_t_ret_high == math.inf
    assert many.cell_t_ret_low < truth < many.cell_t_ret_high < math.inf
    (fit,) = pd.read_csv(f"{open_run.path}/fits.csv").itertuples()
    assert -math.inf == fit.k_low < fit.k < fit.k_high
    page = Path(open_run.path, "report.html").read_text()
    assert span(few.cell_t_ret_low, math.inf) in page
    assert "has no upper end in 1 of 2 cells (τ = 20)" in page
    assert "Set precision: 0.2, which grows the pool until that end closes, or try pool: 128." in page


def test_the_figure_ends_an_open_bar_in_an_arrow(open_run):
    (picture,) = scaling_pictures(Overview([open_run]))
    assert "arrow has no upper end" in picture.caption
    for axes in picture.figure.axes:
        (arrows,) = lines_of(axes, "arrows")
        bars = np.array(axes.collections[0].get_segments())
        assert arrows.get_xydata().tolist() == [bars[0, 1].tolist()]
        assert bars[1, 1, 1] < bars[0, 1, 1] < axes.get_ylim()[1]


def test_a_prediction_from_an_open_interval_is_open(open_run):
    printed = pmt_here("predict", open_run.path, "--tau", "500", "--json").stdout
    found = json.loads(printed, parse_constant=pytest.fail)
    (line,) = found["predictions"]
    assert (line["t_ret_low"] < line["t_ret"], line["t_ret_high"]) == (True, None)
    assert any("has no upper end" in note for note in found["notes"])
    assert "or more" in pmt_here("predict", open_run.path, "--tau", "500").stdout


@pytest.mark.slow
def test_the_advice_closes_the_end_and_a_spent_budget_says_how_to_go_on(measure, tmp_path, truth):
    run = measure(RARE | {"tau": 20, "precision": 0.2, "include": [{"budget": 400}]}, tmp_path)
    met, spent = run.results.itertuples()
    assert (met.stopped_by, spent.stopped_by, spent.t_ret_high) == ("precision", "budget", math.inf)
    assert met.t_ret_low < truth < met.t_ret_high <= 1.2 * met.t_ret
    (caution,) = (text for text in cautions(Overview([run])) if "Try budget" in text)
    assert "Try budget: 3_200" in caution


def test_a_pool_that_holds_no_reward_says_so(measure, tmp_path):
    study = RARE | {"tasks": [payout(mean=0)], "tau": 5, "include": [{"epsilon": 0.1}]}
    run = measure(study, tmp_path)
    np.testing.assert_equal(run.results[["t_ret_low", "t_ret_high"]].to_numpy(), [[np.nan] * 2, [1, np.inf]])
    assert any("A pool holds no reward at all in 1 of 2" in text for text in cautions(Overview([run])))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # Two like seeds have margins 1/√2 as wide, each on its own side.
        ([(100, 50, 400)] * 2, (100 / 2**0.5**0.5, 100 * 4**0.5**0.5)),
        ([(100, 50, 400), (100, 50, math.inf)], (100 / 2**0.5**0.5, math.inf)),
        # The lower end of 1 was cut off, from 4 / 8.
        ([(4, 1, 32)] * 9, (2, 8)),
    ],
)
def test_a_mean_over_seeds_keeps_each_end_apart(rows, expected):
    table = pd.DataFrame(rows, columns=["t_ret", "t_ret_low", "t_ret_high"], dtype=float)
    metrics = trial_metrics(table.to_dict("records"), subsets_differ=False)
    means = with_cell_means(table.assign(cell=0, task_subset="all")).iloc[0]
    assert (metrics["t_ret_low"], metrics["t_ret_high"]) == pytest.approx(expected)
    assert (means["cell_t_ret_low"], means["cell_t_ret_high"]) == pytest.approx(expected)


def test_open_ends_in_words():
    assert (span(120, math.inf), span(-math.inf, 3), span(1, 3)) == ("120 or more", "3 or less", "1 to 3")
    assert (exponent(1, 0.5, math.inf), exponent(1, -math.inf, math.inf)) == ("1.00 (0.50 or more)", "1.00 (unbounded)")
