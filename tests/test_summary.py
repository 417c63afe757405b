"""The summary of every kind: its numbers, its files, and what a report opens and ends with."""

import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pmt_ray import InputError, __version__, load, measure
from pmt_ray.api import write_report
from pmt_ray.kinds.opened import summary_of
from pmt_ray.report.exports import as_csv, as_latex, latex_numbers, latex_text
from pmt_ray.report.methods import bibtex
from pmt_ray.report.page import report_folder
from pmt_ray.report.summary import Measure, reach
from pmt_ray.report.text_table import TextTable, with_whole_lists
from tests.conftest import ROOT, without_figures
from tests.kinds.learner.test_report import made_up
from tests.toy_envs import payout

STORED = sorted(path.name for path in (ROOT / "tests/stored_runs").glob("v*"))
NAMES = ["[first]", "*", "=<b>$5_a&b</b>", r"\input{x} 100% #1 ~^", "a--b|c", "Ærø τ≥é", '"so"']
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def stored(name):
    return load(ROOT / "tests/stored_runs" / name)


def assert_students(row, name, values):
    expected = (np.mean(values), *stats.ttest_1samp(values, 0).confidence_interval())
    assert (row[name], row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "keys", "column"),
    [
        ("v3_tabular", {"world": "env", "steps": "steps", "agent": "agent"}, "regret"),
        ("v3_reinforce", {key: key for key in ("learner", "num_tasks", "tau")}, "reward_rate"),
    ],
)
def test_each_row_has_students_interval_over_its_seeds(name, keys, column):
    run = stored(name)
    seeds, table = run.results.groupby(list(keys.values()))[column], run.summary()
    assert len(table) == seeds.ngroups
    for _, row in table.iterrows():
        assert_students(row, column, values := seeds.get_group(tuple(row[list(keys)])))
        assert row["seeds"] == len(values)


@pytest.mark.slow
def test_a_chains_row_is_over_its_seeds_goals(measure, tmp_path):
    study = {
        "kind": "chain",
        "env": {"family": "bottleneck", "size": 3, "rooms": 2},
        "scale": {"rooms": 1},
        "nu": [0, 1],
    }
    run = measure(study, tmp_path)
    for _, row in run.summary().iterrows():
        assert_students(row, "gain", run.results.loc[run.results["nu"] == row["nu"], "gain"])


def test_a_learners_row_leaves_out_the_seeds_that_diverged_and_says_so():
    run = made_up(diverged=[(1000, 1)])
    row = summary_of(run).frame().set_index("tau").loc[1000]
    seeds = run.results.query("tau == 1000 and not diverged")
    assert_students(row, "forgetting", seeds["forgetting"])
    assert_students(np.log(row[["t_ret", "t_ret_low", "t_ret_high"]].astype(float)), "t_ret", np.log(seeds["t_ret"]))
    assert row["note"] == f"1 of {len(seeds) + 1} diverged"


def test_a_mixing_row_has_the_intervals_of_its_cell_and_carries_its_doubts():
    run = load(ROOT / "tests/golden/mixing")
    cells, table = run.results.groupby("cell").first(), run.summary()
    for column in ("t_ret", "t_ret_low", "t_ret_high", "reward_rate_low", "reward_rate_high"):
        np.testing.assert_allclose(table[column], cells[f"cell_{column}"])
    np.testing.assert_allclose(table["t_ret_normalized_high"], table.eval("t_ret_high / tau / num_tasks"))
    assert table["note"].tolist() == ["short horizon", "short horizon", "small pool"]
    assert "short horizon" in repr(run)
    assert table["seeds"].tolist() == [2, 1, 1]


@pytest.mark.parametrize("name", STORED)
def test_a_run_of_every_format_has_a_summary_and_methods(name):
    run = stored(name)
    summary = summary_of(run)
    assert len(summary.table().rows) == len(summary.frame()) > 0
    assert f"pmt-ray {run.manifest['versions']['pmt-ray']} " in summary.methods
    assert not re.search(r"\b(nan|None|NA)\b|  | [.,]", " ".join([*summary.answer, summary.methods, summary.caption()]))


@pytest.mark.slow
def test_the_answer_says_which_policy_earns_more():
    policies = [lambda observation: 0, "random"]
    run = measure([payout(mean=1), payout("high", mean=3)], policies, tau=20, seeds=1)
    assert re.search(r"random (cannot be told from|earns \w+ than) .*: the difference in ρ is", repr(run))


def test_a_measure_that_lacks_seeds_says_so():
    run = stored("v3_reinforce")
    results = run.results.assign(forgetting=run.results["forgetting"].mask(run.results["repeat"] == 0))
    table = summary_of(replace(run, results=results)).frame()
    assert set(table.loc[table["forgetting"].notna(), "note"]) == {"forgetting from 2 of 3 seeds"}


def test_the_answer_counts_the_cells_that_it_leaves_out():
    cells = pd.DataFrame({"tau": [10, 20, 30], "x": [1.0, 2.0, np.nan]})
    assert reach("X", cells, Measure("x", "x"), ["tau"]) == (
        "X runs from 1.000 to 2.000. It could not be measured in 1 of the 3 cells. "
        "Elsewhere it is lowest at τ = 10, and highest at τ = 20."
    )


def test_clipped_rewards_and_other_signals_go_with_the_table_and_the_methods():
    run = load(ROOT / "tests/golden/simulators")
    summary = summary_of(run)
    assert ("reward = clipped" in summary.methods, "rewards are clipped" in summary.caption()) == (True, True)
    tasks = run.tasks.assign(signal="info:cost")
    assert "In each task, info:cost is the reward." in summary_of(replace(run, tasks=tasks)).caption()


def test_the_methods_name_a_matrix_and_every_task_that_a_seed_could_draw():
    assert re.search(r"drawn from the transition matrix \[\[[\d., \[\]]+\]\]", summary_of(stored("v2")).methods)
    run = measure([payout(name, mean=2) for name in "ABC"], "random", tau=5, num_tasks=2, seeds=1, pool=4)
    assert "on the tasks A, B and C. Each seed drew |Z| = 2 of the tasks" in summary_of(run).methods


def test_a_file_has_whole_lists_where_the_page_has_labels():
    labels = {"A, B, C": "all", "A": "all but B, C"}
    names = ["tasks = all, τ = 5", "x, tasks = all but B, C"]
    assert [with_whole_lists(name, labels) for name in names] == ["tasks = A, B, C, τ = 5", "x, tasks = A"]


def test_the_methods_give_each_setting_that_moves_a_number():
    run = load(ROOT / "tests/golden/mixing")
    results = run.results.assign(signal="info:cost", seed=7)
    methods = summary_of(replace(run, results=results)).methods
    facts = ["FrozenLake, CartPole and Taxi", "τ = 20", "30% of |ρ|, or 0.4", "40 starting points", "60 τ steps"]
    assert [fact for fact in [*facts, "signal = info:cost", "seed = 7"] if fact not in methods] == []
    assert "seed = " not in summary_of(run).methods


@pytest.mark.parametrize(
    ("entry", "latex"),
    [
        ("-0.250 ± 0.010", r"$-0.250 \pm 0.010$"),
        ("1,200 (900 or more)", "$1{,}200$ ($900$ or more)"),
        ("1.5e-06 (-2e+09 to 3)", r"$1.5{\times}10^{-6}$ ($-2{\times}10^{9}$ to $3$)"),
        ("*0.1 ± 0.2", r"{\boldmath$0.1 \pm 0.2$}"),
        ("–", "--"),
        ("∞", r"$\infty$"),
    ],
)
def test_numbers_are_set_as_mathematics(entry, latex):
    assert latex_numbers(entry) == latex


def test_a_name_is_no_formula_and_no_command():
    assert as_csv(pd.DataFrame({"name": ["=1+1", "a"], "x": [-1, 2]})) == b"name,x\n'=1+1,-1\na,2\n"
    assert latex_text(r"\input{x} t_ret") == r"{\textbackslash}input\{x\} t\_ret"
    assert latex_text("агент ą 走") == "агент ą 走"


def typeset(folder, body, preamble=""):
    """The log of the last pass."""
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\setlength{{\textwidth}}{{5.5in}}{preamble}"
        rf"\begin{{document}}{body}\end{{document}}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in [latex, *[["bibtex", "paper"], latex, latex] * ("bibliography" in body)]:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@needs_latex
@pytest.mark.slow
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_awkward_names_compile(preamble, tmp_path):
    table = TextTable(["[name]", "t_ret/τ|Z|"], [[name, "*1e-09 ± 2"] for name in NAMES])
    (tmp_path / "table.tex").write_bytes(as_latex(table, range(1, 2), "two\nlines of ρ"))
    assert "Output written" in typeset(tmp_path, r"\input{table}\input{table}", preamble)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["v6", "v3_chain", "v3_reinforce", "v3_tabular", "v5_learner"])
@without_figures()
def test_a_report_can_go_into_a_paper(name, tmp_path):
    run = load(shutil.copytree(ROOT / "tests/stored_runs" / name, tmp_path / "run"))
    write_report([run], report_folder([run], None))
    page, summary = Path(run.path, "report.html").read_text(encoding="utf-8"), summary_of(run)
    parts = [summary.answer[0], "<img", "<h2>Summary", summary.methods, bibtex([run])]
    places = [html.unescape(page).index(part) for part in parts]
    assert places == sorted(places)
    assert "<h2" not in page[: page.index("<img")]

    written = pd.read_csv(Path(run.path, "summary.csv"))
    numbers = run.summary().select_dtypes("number")
    assert list(written) == list(run.summary())
    np.testing.assert_allclose(written[list(numbers)].astype(float), numbers.astype(float))

    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    for name, part in {"methods.tex": "latex", "methods.bib": "bibtex"}.items():
        shown = html.unescape(re.search(f'id="{part}">(.*?)</pre>', page, re.S)[1])
        assert Path(run.path, name).read_text(encoding="utf-8") == f"{shown}\n"
    parts = "".join(rf"\par\input{{run/{file.stem}}}" for file in Path(run.path).glob("*.tex"))
    body = rf"\sloppy{parts}\bibliographystyle{{plain}}\bibliography{{run/methods}}"
    log = typeset(tmp_path, body, r"\usepackage{graphicx}")
    assert "Overfull" not in log
    assert "undefined" not in log
    assert (tmp_path / "paper.bbl").read_text().count(r"\bibitem") == 2


@pytest.mark.slow
def test_a_measured_run_saves_its_report_beside_no_one_elses_files(tmp_path):
    run = measure(payout(mean=2, noise=1), "random", tau=5, seeds=1)
    for _ in range(2):
        run.save_report(tmp_path / "report")
    written = {path.name for path in (tmp_path / "report").rglob("*")}
    assert {"report.html", "summary.tex", "methods.tex", "methods.bib", "running_averages.pdf"} <= written
    assert "<h1>Mixing times</h1>" in (tmp_path / "report/report.html").read_text(encoding="utf-8")
    (tmp_path / "methods.tex").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        run.save_report(tmp_path)
    assert (tmp_path / "methods.tex").read_text() == "mine"


def test_the_methods_say_what_a_learners_search_tried():
    methods = summary_of(load(ROOT / "tests/golden/learner")).methods
    assert re.search(r"For each τ separately, we chose greedy's lr among [\d.]+ and [\d.]+, on one seed", methods)


def test_the_citation_names_the_release_that_made_the_run():
    run = stored("v6")
    assert f"Version {__version__}" in bibtex([replace(run, manifest={"versions": {"pmt-ray": __version__}})])
    assert "Version 0.0.7" in bibtex([replace(run, manifest={"versions": {"pmt-ray": "0.0.7"}})])
