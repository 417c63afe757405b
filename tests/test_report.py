"""What the reports of all kinds share."""

import html
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from pmt_ray import load
from pmt_ray.api import write_report
from pmt_ray.kinds.table import kind_named
from pmt_ray.report.page import report_folder
from pmt_ray.report.text_table import setting
from pmt_ray.report.words import span
from tests.conftest import ROOT, without_figures


def test_settings_are_written_briefly():
    pairs = [("absolute_error", 1 / 3), ("tau", 0), ("tau", 10**7), ("seed", 1234), ("lazy", True), ("pool", 16.0)]
    assert [setting(*pair) for pair in pairs] == ["0.333333", "episode", "10,000,000", "1234", "True", "16"]


def mixing_figures(folder):
    cells = pd.read_parquet(folder / "results.parquet")
    return list(map(span, cells["cell_t_ret_low"], cells["cell_t_ret_high"]))


def mixing_exponents(folder):
    return [
        f"{fit.k:.2f} ({fit.k_low:.2f} to {fit.k_high:.2f})" for fit in pd.read_csv(folder / "fits.csv").itertuples()
    ]


def chain_exponents(folder, query="points > 0"):
    fits = pd.read_csv(folder / "fits.csv").query(query).itertuples()
    return [f"{fit.k:z.2f} ± {fit.k_high - fit.k:.2f}".removesuffix(" ± 0.00") for fit in fits]


def chain_figures(folder):
    return chain_exponents(folder, "measure in ('best_diameter', 't_mix', 't_ret')")


def tabular_figures(folder):
    rows = pd.read_csv(folder / "regret.csv").itertuples()
    return [f"{row.regret:.3f} ± {(row.regret_high - row.regret_low) / 2:.3f}" for row in rows]


def reinforce_figures(folder):
    cells = pd.read_parquet(folder / "results.parquet").groupby("cell")["reward_rate"]
    intervals = [stats.ttest_1samp(rates, 0).confidence_interval() for _, rates in cells]
    return [f"{(high + low) / 2:.3f} ± {(high - low) / 2:.3f}" for low, high in intervals]


@pytest.mark.slow
@pytest.mark.parametrize("exported", [mixing_figures, chain_figures, tabular_figures, reinforce_figures])
@without_figures()
def test_the_terminal_the_page_and_the_exported_tables_give_one_figure(exported, request, tmp_path, capsys):
    if (kind := exported.__name__.removesuffix("_figures")) == "mixing":
        run = request.getfixturevalue("sweep_run")
    elif kind == "chain":  # Its stored run has one seed, and so no interval.
        study = {"kind": kind, "env": {"family": "spatial", "size": 3}, "scale": {"size": 1}, "nu": [0, 1]}
        run = request.getfixturevalue("run_undrawn")(study, tmp_path)
    else:
        run = load(shutil.copytree(ROOT / f"tests/stored_runs/v3_{kind}", tmp_path / "run"))
        write_report([run], report_folder([run], None))
    kind_named(kind).summary([run]).print()
    folder = Path(run.path)
    texts = [capsys.readouterr().out, html.unescape((folder / "report.html").read_text())]
    for table in {"chain": [], "tabular": ["summary.tex", "regret.tex"]}.get(kind, ["summary.tex"]):
        texts.append(re.sub(r"[{}$]", "", (folder / table).read_text()).replace(r"\pm", "±"))
    if exponents := {"mixing": mixing_exponents, "chain": chain_exponents}.get(kind):  # The page has them all.
        assert [exponent for exponent in exponents(folder) if exponent not in texts[1]] == []
    assert len(figures := exported(folder)) > 1
    assert [figure for figure in figures for text in texts if figure not in text] == []
