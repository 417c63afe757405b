"""One cause gives one warning, and what asks nothing of the reader is a note."""

import pytest

from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.cautions import cautions, gist, notes
from pmt_ray.kinds.mixing.report.player_warnings import merged
from tests.conftest import ROOT
from tests.toy_envs import payout

POOL = {"policy": "random", "tau": 10, "method": "resampled", "seeds": 1}


@pytest.mark.slow
def test_the_quickstart_deserves_no_warning(measure, tmp_path):
    overview = Overview([measure(ROOT / "studies/quickstart.yaml", tmp_path)])
    assert cautions(overview) == []
    assert overview.cells["tau"].nunique() > 2


def test_a_cell_that_was_never_paid_has_one_warning(measure, tmp_path):
    study = POOL | {"tasks": payout("paid", mean=1, noise=0.1), "include": [{"tasks": payout("unpaid", mean=0)}]}
    (warning,) = cautions(Overview([measure(study, tmp_path)]))
    assert warning.startswith("A pool holds no reward at all in 1 of 2 cells (tasks = unpaid), so t_ret is left empty")
    assert "the interval for ρ is open too" in warning


@pytest.mark.slow
def test_cut_episodes_are_a_warning_only_where_they_bias_a_return(measure, tmp_path):
    endless = Overview([measure(POOL | {"tasks": "Pendulum", "rel_error": 0.5}, tmp_path / "endless")])
    assert endless.tasks["mean_return"].isna().all()
    assert not any("episode" in text for text in cautions(endless))
    assert any("No episode ended within a visit of τ ≤ 10 steps (Pendulum)" in text for text in notes(endless))

    cut = Overview([measure(POOL | {"tasks": "CartPole", "tau": 30}, tmp_path / "cut")])
    assert sum("count only the episodes that ended early" in text for text in cautions(cut)) == 1
    assert not any("ended early" in text for text in cautions(cut, of_returns=False))


def test_a_fault_that_many_tasks_share_is_told_once():
    drifts = [(f"g={g}", "ours", f"The rewards of g={g} drift from {g / 7:.2f} to -1.") for g in range(1, 13)]
    stale = [(task, "ours", "ours was trained elsewhere.") for task in "ab"]
    other = [("a", policy, f"The task a, under the policy {policy}, keeps state.") for policy in ("ours", "random")]
    assert merged([*drifts, *stale, *other]) == [
        "The rewards of g=1 drift from 0.14 to -1. The same goes for: g=2; g=3; g=4; g=5; g=6; g=7; g=8; g=9; "
        "and 3 more. The run's manifest has them all, under agents.",
        "ours was trained elsewhere.",
        "The task a, under the policy ours, keeps state. The same goes for: a under random.",
    ]


def test_a_warning_keeps_its_gist_for_other_cells_and_numbers_but_not_for_another_task():
    places = ("in every cell", "in this study", "in every direct cell", "in 1 of 2 cells (τ = 10)")
    assert len({gist(f"The horizon is short {where}: raise it.") for where in places}) == 1
    assert gist("It pays -1e-05 and then 2.") == gist("It pays 0.3 and then 1,200.")
    assert gist("The rewards of Hopper(mass=1) drift.") != gist("The rewards of Hopper(mass=2) drift.")
