"""On a run that an earlier release stored, which must keep opening. Never regenerate it."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from pmt_ray import load
from pmt_ray.api import write_report
from pmt_ray.kinds.tabular.kind import KIND
from pmt_ray.kinds.tabular.overview import Overview
from pmt_ray.kinds.tabular.pictures import curves_picture, sizes_picture
from pmt_ray.kinds.tabular.regret_tables import chosen_table, claim_table, regret_table
from pmt_ray.report.page import report_folder
from tests.conftest import ROOT

AWKWARD = "=<b>$5_a&b</b>"  # an agent's name in the stored run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    stored = load(shutil.copytree(ROOT / "tests/stored_runs/v3_tabular", tmp_path_factory.mktemp("stored") / "run"))
    write_report([stored], report_folder([stored], None))
    return stored


def seeds_of(run, world, steps, agent, measure="regret"):
    return run.results.query("env == @world and steps == @steps and agent == @agent")[measure].to_numpy()


def test_the_csv_has_students_intervals(run):
    table = pd.read_csv(f"{run.path}/regret.csv")
    assert len(table) == 2 * 2 * 3
    for row in table.to_dict("records"):
        world = f"bottleneck 3x3, {row['rooms']} rooms, cycle"
        for key in ("reward_rate", "regret", "paper_regret"):
            values = seeds_of(run, world, row["steps"], row["agent"].lstrip("'"), key)
            expected = (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval())
            assert (row[key], row[f"{key}_low"], row[f"{key}_high"]) == pytest.approx(expected)


def test_marks_and_verdicts_are_paired_t_tests(run):
    table, claims, marks = regret_table(Overview([run]), "regret"), claim_table(Overview([run]), "regret"), []
    for (world, steps, *entries), claim in zip(table.rows, claims.rows, strict=True):
        seeds = {agent: seeds_of(run, world, int(steps.replace(",", "")), agent) for agent in table.headings[2:]}
        best, rival = (min(names, key=lambda name: seeds[name].mean()) for names in (seeds, ["q_learning", AWKWARD]))
        for agent, entry in zip(seeds, entries, strict=True):
            marks.append(agent == best or stats.ttest_rel(seeds[agent], seeds[best]).pvalue > 0.05)
            assert entry.startswith("*" * bool(marks[-1]) + f"{seeds[agent].mean():.3f}")
        test = stats.ttest_rel(seeds[rival], seeds["on_policy_rho"])
        verdict = "undecided" if test.pvalue > 0.05 else "ahead" if test.statistic > 0 else "behind"
        assert (claim[3], claim[5]) == (rival, verdict)
    assert len(table.rows) < sum(marks) < len(marks)


def test_a_name_stays_text_everywhere(run, capsys):
    page, latex = (Path(run.path, name).read_text(encoding="utf-8") for name in ("report.html", "regret.tex"))
    assert "=&lt;b&gt;$5_a&amp;b&lt;/b&gt;" in page
    assert AWKWARD not in page
    assert r"=\ensuremath{<}b\ensuremath{>}\$5\_a\&b" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith(r"\\")} == {4}
    for name in ("regret.csv", "hyperparameters.csv"):
        assert f"'{AWKWARD}" in set(pd.read_csv(f"{run.path}/{name}")["agent"])
    KIND.summary([run]).print()
    assert AWKWARD in capsys.readouterr().out


def test_the_page_names_what_each_grid_chose(run):
    for world, rho, _, dyna in chosen_table(Overview([run])).rows:
        best = run.tables["tuning"].query(f"env == {world!r}").sort_values("regret").groupby("agent").first()
        assert (rho, dyna) == (f"epsilon {best.at['on_policy_rho', 'epsilon']}", f"lr {best.at[AWKWARD, 'lr']}")


def test_the_figures_draw_the_results(run):
    means = run.results.groupby(["steps", "agent", "rooms"])["regret"].mean()
    curve = curves_picture(Overview([run])).figure.axes[1].lines[0]
    for steps, axes in zip((200, 2000), sizes_picture(Overview([run])).figure.axes, strict=True):
        assert list(axes.lines[0].get_ydata()) == pytest.approx(means[steps, "on_policy_rho"].tolist())
        assert dict(curve.get_xydata())[steps] == pytest.approx(means[steps, "on_policy_rho", 3])
    assert {path.stem for path in Path(run.path, "figures").iterdir()} == {"learning_curves", "regret_by_size"}


@pytest.mark.slow
def test_runs_that_share_an_agent_are_told_apart_and_one_seed_has_no_interval(run, tmp_path):
    tables = {name: table.query("search == 0") for name, table in run.tables.items()}
    tables |= {name: tables[name].query("repeat == 0") for name in ("results", "curves")}
    tables["results"] = tables["results"].assign(seeds=1)
    runs = [run, replace(run, path="small", results=tables["results"], tables=tables)]
    table = regret_table(Overview(runs), "regret")
    assert (table.headings[2], table.headings[-1]) == ("on_policy_rho (run)", "on_policy_rho (small)")
    assert [row[-1].lstrip("*") for row in table.rows] == [*map("{:.3f}".format, tables["results"]["regret"]), "–", "–"]
    write_report(runs, report_folder(runs, str(tmp_path)))
    assert "With one seed there is no interval" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("change", ["nothing", "algorithm", "grid", "code"])
def test_one_name_for_different_agents_in_two_worlds_makes_two_columns(run, change):
    parts = []
    for rooms in (2, 3):
        searches = run.results.query("rooms == @rooms and agent == 'q_learning'")["search"]
        tables = {name: table[table["search"].isin(searches)] for name, table in run.tables.items()}
        parts.append(replace(run, path=f"rooms{rooms}", results=tables["results"], tables=tables))
    tables, manifest = parts[1].tables, dict(run.manifest)
    if change == "algorithm":
        tables["results"] = tables["results"].assign(algorithm="dyna_q")
    if change == "grid":
        tables["tuning"] = tables["tuning"].assign(initial_value=50.0)
    if change == "code":
        manifest["agent_hashes"] = {"q_learning": "edited"}
    overview = Overview([parts[0], replace(parts[1], manifest=manifest)])
    assert overview.labels == ["q_learning", "q_learning #2"][: 1 + (change != "nothing")]
    assert any("One name stands for" in text for text in overview.notes()) == (change != "nothing")
