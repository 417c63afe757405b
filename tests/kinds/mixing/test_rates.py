"""A study's interval for ρ, the steps and the discount that it needs, and its comparisons of policies."""

import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis
from scipy.optimize import brentq

from pmt_ray import exact_measures
from pmt_ray.envs.schedules import RULES
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.kind import KIND
from pmt_ray.kinds.mixing.rates import CELL_COLUMNS, COLUMNS
from pmt_ray.kinds.mixing.report.rates import comparisons_table, rate_cautions, rates_table
from tests.conftest import first_is_quick, without_figures
from tests.kinds.mixing.rate_envs import pulls, task
from tests.toy_envs import payout

SMALL = {"policy": "random", "tau": 10, "horizon": 120, "starts": 20, "seeds": 1}
TWO = [payout(mean=1, noise=0.5), payout(mean=3, noise=0.5)]
MATRIX = [[0.7, 0.3], [0.6, 0.4]]
LEVERS = [task("Lever", mean=1, noise=1, gain=0.1), task("Lever", mean=5, noise=1, gain=0.3)]


def of_the_product_chain(lamps, tau, epsilon):
    """ρ, t_expected and discount_needed from `exact_measures` on the chain of task × step × state."""
    states = list(itertools.product(range(2), range(tau), range(2)))
    matrix = np.zeros((2, tau, 2) * 2)
    for z, step, on in states:
        if step == tau - 1:
            matrix[z, step, on, :, 0, 0] = MATRIX[z]
        else:
            matrix[z, step, on, z, step + 1, [1 - on, on]] = lamps[z]["flips"][on], 1 - lamps[z]["flips"][on]
    matrix = matrix.reshape(len(states), -1)
    exact = exact_measures(matrix, [lamps[z]["pays"][on] for z, _, on in states], epsilon=epsilon)
    shares, bias = exact["stationary"], np.nan_to_num(exact["bias"])
    weights = shares.reshape(-1, 2).sum(axis=1)

    def by_start(values):
        """A start does not know the lamp's state."""
        return (shares * values).reshape(-1, 2).sum(axis=1) / weights

    # h steps are expected to pay b − Pʰb over the rate. The exact t_ret is that of the worst state.
    times, worst, ahead = np.ones(len(weights)), 1, bias
    for steps in range(1, 2 * exact["t_ret"]):
        ahead = matrix @ ahead
        times[abs(by_start(bias - ahead)) > epsilon * steps] = steps + 1
        worst = steps + 1 if abs(bias - ahead)[shares > 0].max() > epsilon * steps else worst
    assert worst == exact["t_ret"]

    def excess(discount):
        values = np.linalg.solve(np.eye(len(states)) - discount * matrix, bias - matrix @ bias)
        return (1 - discount) * weights @ abs(by_start(values)) - epsilon

    return exact["gain"], weights @ times, brentq(excess, 0, 1 - 1e-9)


@pytest.mark.parametrize(
    ("flips", "keys", "tolerance"),
    first_is_quick(
        [
            ([(1, 1), (1, 0)], {"method": "direct"}, 1e-4),
            ([(1, 1), (1, 0)], {"method": "resampled"}, 1e-4),
            ([(0.3, 0.2), (0.5, 0.1)], {"method": "resampled", "pool": 3000}, 0.03),
        ]
    ),
)
def test_they_agree_with_the_exact_measures_of_the_product_chain(measure, tmp_path, flips, keys, tolerance):
    lamps = [{"pays": pays, "flips": own} for pays, own in zip([(0, 1), (1, 4)], flips, strict=True)]
    study = {"tasks": [task("Lamp", **lamp) for lamp in lamps], "switching": {"matrix": MATRIX}, "epsilon": 0.23}
    (row,) = measure(SMALL | study | keys | {"tau": 6, "probe": "warn"}, tmp_path).results.itertuples()
    rate, time, discount = of_the_product_chain(lamps, 6, 0.23)
    assert (row.t_expected, 1 - row.discount_needed) == pytest.approx((time, 1 - discount), rel=tolerance)
    assert row.reward_rate_low - 1e-12 <= rate <= row.reward_rate_high + 1e-12


@pytest.mark.slow
def test_every_rule_and_method_has_them_and_steps_come_in_whole_rounds(measure, tmp_path):
    study = {"tasks": TWO, "switching": [*RULES, {"matrix": MATRIX}], "method": ["direct", "resampled"], "pool": 32}
    results = measure(SMALL | study, tmp_path).results
    assert np.isfinite(results[[*COLUMNS, *CELL_COLUMNS]]).all(axis=None)
    assert results["reward_rate"].between(results["reward_rate_low"], results["reward_rate_high"], "neither").all()
    rounds = 10 * results["switching"].map({"cycle": 2, "shuffle": 2, "curricular": 3}).fillna(1)
    law = 3.8415 * (results["variance_between"] + results["variance_within"]) / results["epsilon"] ** 2
    assert results["steps_needed"].tolist() == (rounds * np.ceil(law / rounds)).tolist()
    direct, pooled = results.query("switching == 'random'").itertuples()
    assert direct.reward_rate_high - direct.reward_rate == pytest.approx(1.96 * math.sqrt(10.25 / 1200), rel=0.1)
    assert pooled.reward_rate_high - pooled.reward_rate_low == pytest.approx(4 * 0.5 / math.sqrt(640), rel=0.3)
    assert pooled.t_expected == pytest.approx(11 / (2 * 0.2), rel=0.1)


@pytest.mark.parametrize(
    ("keys", "empty", "words"),
    first_is_quick(
        [
            ({"on_return": "resume"}, COLUMNS[3:], None),
            ({"tasks": [payout(mean=1), payout(mean=-1)], "include": [{"epsilon": 1}]}, COLUMNS[2:], None),
            ({"horizon": 3, "rate_from": "same"}, COLUMNS, "under two visits"),
            ({"tasks": [payout(mean=1, noise=5)], "rel_error": 0.01}, COLUMNS[3:], "too uncertain"),
            ({"tasks": [payout(mean=0)], "epsilon": 0.1}, COLUMNS[2:], "Nothing was paid"),
        ]
    ),
)
def test_what_cannot_be_had_is_empty(measure, tmp_path, keys, empty, words):
    run = measure(SMALL | {"tasks": TWO} | keys, tmp_path)
    assert tuple(column for column in COLUMNS if math.isnan(run.results.at[0, column])) == empty
    assert [words in text for text in rate_cautions(Overview([run]))] == [True] * bool(words)
    if words == "Nothing was paid":
        assert run.results.loc[0, ["reward_rate_low", "reward_rate_high"]].tolist() == [0, math.inf]


def test_curves_that_would_not_fit_in_memory_are_left_out(measure, tmp_path, monkeypatch):
    for module in ("rates", "report.rates"):
        monkeypatch.setattr(f"pmt_ray.kinds.mixing.{module}.MOST_CURVE_STEPS", 19)
    run = measure(SMALL | {"tasks": TWO}, tmp_path)
    assert run.results[list(COLUMNS)].isna().sum().tolist() == [0, 0, 0, 1, 1]
    assert "τ|Z| is over 19" in next(rate_cautions(Overview([run])))


def test_a_jackpot_leaves_an_end_open_until_the_pool_has_seen_enough(measure, tmp_path):
    study = {"tasks": [task("Lamp", pays=(1, 100), flips=(0.05, 1))], "tau": 2, "method": "resampled", "epsilon": 5}
    run = measure(SMALL | study | {"pool": [40, 400], "probe": "warn"}, tmp_path)
    assert np.count_nonzero(np.asarray(run.trace(0)) == 100) == 1
    assert np.isinf(run.results["reward_rate_high"]).tolist() == [True, False]
    assert "open end in 1 of 2 cells (pool = 40)" in next(rate_cautions(Overview([run])))


@pytest.mark.slow
def test_the_interval_of_a_mean_over_seeds_narrows_unless_they_drew_other_tasks(measure, tmp_path):
    study = {"tasks": [*TWO, payout(mean=9)], "num_tasks": [2, 3], "method": "resampled", "rel_error": 0.4, "seeds": 4}
    subsets, whole = (rows for _, rows in measure(SMALL | study, tmp_path).results.groupby("cell"))
    width = (whole["reward_rate_high"] - whole["reward_rate_low"]).mean()
    assert (whole["cell_reward_rate_high"] - whole["cell_reward_rate_low"]).mean() == pytest.approx(width / 2, rel=0.2)
    high = subsets["reward_rate"].mean() + 3.1824 * subsets["reward_rate"].sem()
    assert subsets["cell_reward_rate_high"].tolist() == pytest.approx([high] * 4, rel=1e-4)


def test_tune_has_them(sweep_run, sweep_experiment):
    frame = ExperimentAnalysis(sweep_experiment).dataframe().set_index("config/cell").sort_index()
    means = sweep_run.results.groupby("cell")[[*CELL_COLUMNS, *COLUMNS[2:]]].mean()
    np.testing.assert_allclose(frame[list(COLUMNS)], means)


@pytest.fixture(scope="module")
def rivals(measure, tmp_path_factory):
    study = {"tasks": LEVERS, "policy": [pulls(0), pulls(1), pulls(3), "random"], "method": ["direct", "resampled"]}
    return measure(SMALL | study | {"rel_error": [0.3, 0.5], "seeds": 2}, tmp_path_factory.mktemp("rivals"))


def test_each_policy_is_compared_with_the_first_on_paired_visits(rivals):
    cells = rivals.results.groupby("cell").agg({"policy": "first", "method": "first", "reward_rate": "mean"})
    pairs = rivals.tables["comparisons"].join(cells, on="cell").join(cells.add_suffix("_of_baseline"), on="baseline")
    assert (len(pairs), set(pairs["policy_of_baseline"])) == (12, {pulls(0)})
    np.testing.assert_allclose(pairs["difference"], pairs["reward_rate"] - pairs["reward_rate_of_baseline"])
    direct, pooled = (
        pairs[(pairs["policy"] == pulls(1)) & (pairs["method"] == m)].iloc[0] for m in ("direct", "resampled")
    )
    # The noise cancels, so only a direct trace's schedule is left: the gains are 0.2 ± 0.1, over 240 visits.
    assert pooled[["difference_low", "difference_high"]].tolist() == pytest.approx([0.2, 0.2])
    assert direct["difference_high"] - direct["difference"] == pytest.approx(1.96 * 0.1 / math.sqrt(240), rel=1e-3)
    variances = np.array([10 * 0.1**2 + 2, 10 * (2**2 + 2.1**2) + 2])
    assert direct[["steps_shared", "steps_separate"]].tolist() == pytest.approx(3.84 * variances / 0.2**2, rel=0.15)


def test_the_tables_have_a_row_for_each_distinct_comparison_and_need_no_folder(rivals, capsys):
    overview = Overview([replace(rivals, path="/nowhere")])
    table = comparisons_table(overview)
    assert table.headings[:3] == ["method", "policy", "baseline"]
    assert sorted(row[1] for row in table.rows) == sorted([pulls(1), pulls(3), "random"] * 2)
    assert len(rates_table(overview).rows) == 16
    print(replace(rivals, path="/nowhere"))
    assert re.search(r"Of 6 comparisons with a baseline policy, .* more in \d and less in \d", capsys.readouterr().out)


@pytest.mark.slow
def test_pools_of_different_sizes_are_compared_at_each_error(measure, tmp_path):
    study = {"tasks": [task("Lever", mean=5, noise=0.3, gain=1)], "policy": [pulls(0), "random"], "tau": 1000}
    study |= {"method": "resampled", "precision": 0.5, "pool": 4, "budget": 40_000, "epsilon": [0.01, 20]}
    run = measure(SMALL | study, tmp_path)
    pairs = run.tables["comparisons"]
    assert run.results["env_steps"].nunique() > 1
    assert ((pairs["difference_low"] < 4.5) & (pairs["difference_high"] > 4.5)).all()
    assert [row[0] for row in comparisons_table(Overview([run])).rows] == ["0.01", "20"]


def test_a_policy_that_was_never_paid_leaves_the_difference_open_on_its_side(measure, tmp_path):
    study = {"tasks": [task("Lever", mean=0, gain=1)], "policy": [pulls(0), pulls(3)], "epsilon": 0.1}
    run = measure(SMALL | study, tmp_path)
    np.testing.assert_array_equal(run.tables["comparisons"], [[1, 0, 3, -math.inf, 3, math.nan, math.nan]])
    assert comparisons_table(Overview([run])).rows[0][-1] == "unclear"
    assert any("a difference has an open end" in text for text in rate_cautions(Overview([run])))
    assert measure(SMALL | study | {"policy": pulls(3)}, tmp_path).tables["comparisons"].empty


def test_running_again_computes_nothing(rivals, measure, monkeypatch):
    for work in ("rates.CellRates", "comparisons.Comparison"):
        monkeypatch.delattr(f"pmt_ray.kinds.mixing.{work}.compute")
    for name, table in measure(rivals.manifest["study"], rivals.path).tables.items():
        pd.testing.assert_frame_equal(table, rivals.tables[name], check_exact=True)


@pytest.mark.slow
@without_figures()
def test_the_page_has_both_tables_and_a_policys_name_stays_text(rivals):
    named = replace(rivals, results=rivals.results.replace({"policy": {"random": "<b>mine</b>"}}))
    page = KIND.report([named])["report.html"].decode()
    assert "<h2>Reward rates</h2>" in page
    assert "&lt;b&gt;mine&lt;/b&gt;" in page.partition("<h2>Policies compared</h2>")[2].partition("</table>")[0]
    assert "<b>" not in page
