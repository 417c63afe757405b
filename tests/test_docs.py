import json
import re
from dataclasses import fields
from textwrap import dedent

import pytest
import typer
import yaml

import pmt_ray
from pmt_ray import load
from pmt_ray.api import plan_study
from pmt_ray.chains.measures import ARRAYS, SCALARS
from pmt_ray.cli import app
from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.table import load_study
from pmt_ray.study.stored_run import Run
from scripts.tutorial import followed_in
from tests.conftest import ROOT, pmt

PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
TUTORIAL = PAGES.pop("docs/tutorial.md")  # Its blocks build on each other, so it has a test of its own.
# An example that begins with a file's name is a module for the others to use.
MODULES = {
    name: code for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", "".join(PAGES.values()), re.DOTALL)
}


def examples(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    found = [(name, code) for name, text in PAGES.items() for code in pattern.findall(text)]
    return [pytest.param(dedent(code), id=name) for name, code in found if code not in MODULES.values()]


@pytest.fixture
def beside_modules(tmp_path):
    for name, code in MODULES.items():
        (tmp_path / name).write_text(code)
    return tmp_path


@pytest.mark.parametrize("code", examples("yaml"))
def test_studies_can_be_planned(code, beside_modules):
    (beside_modules / "study.yaml").write_text(code)
    assert plan_study(study := load_study(beside_modules / "study.yaml"))
    assert len(study.cells) >= 1


@pytest.mark.slow
def test_the_example_policy_balances(beside_modules):
    checked = pmt("policy", "check", "python:balance:Balance", "CartPole", "--json", cwd=beside_modules)
    assert json.loads(checked.stdout)["mean_return"] > 400


@pytest.mark.parametrize("page", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_manual_lead_to_a_heading_or_a_file(page):
    """`make docs` checks those inside it."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text(encoding="utf-8"))
    assert links
    for target, anchor in links:
        path = ROOT / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.slow
@pytest.mark.parametrize("code", examples("python"))
def test_programs_run_and_print(code, tmp_path, monkeypatch, capsys, request):
    if re.search(r"\brun\(|\bray\b", code):
        request.getfixturevalue("run_study")  # One Ray for all that need it.
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.usefixtures("run_study")
def test_the_tutorial_prints_and_draws_what_it_shows(tmp_path):
    assert followed_in(tmp_path) == TUTORIAL, "if you meant the change, run: python -m scripts.draw_manual tutorial"
    assert {file.name for file in tmp_path.glob("*.png")} == set(re.findall(r"images/tutorial_(.*)\)", TUTORIAL))


def commands_of(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_and_option_is_described():
    sections = dict(part.split("\n", 1) for part in PAGES["docs/reference/commands.md"].split("\n## ")[1:])
    described = {name: set(re.findall(r"`(--[\w-]+)", text)) for name, text in sections.items()}
    assert described == {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        for name, command in commands_of(typer.main.get_command(app), "pmt")
    }


def test_every_public_name_is_in_the_python_reference():
    page = PAGES["docs/reference/python.md"]
    assert {*pmt_ray.__all__, "sb3.MixingCallback"} <= set(re.findall(r"^::: pmt_ray\.(.*)", page, re.MULTILINE))
    assert [field.name for field in fields(Run) if f"| `{field.name}` |" not in page] == []


def test_the_citation_has_the_packages_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == pmt_ray.__version__


def test_every_key_and_column_is_described(sweep_run):
    assert [key for key in MixingCell.model_fields if f"| `{key}` |" not in PAGES["docs/reference/study-file.md"]] == []
    columns = {*sweep_run.results, *sweep_run.tasks} - set(MixingCell.model_fields)
    assert [column for column in columns if f"`{column}`" not in PAGES["docs/reference/results.md"]] == []


def test_every_learner_column_is_described():
    columns = {column for table in load(ROOT / "tests/golden/learner").tables.values() for column in table}
    assert [column for column in columns if f"`{column}`" not in PAGES["docs/reference/learner.md"]] == []


def test_every_chain_key_and_measure_is_described():
    assert [key for key in ChainCell.model_fields if f"| `{key}` |" not in PAGES["docs/reference/grid-worlds.md"]] == []
    assert [key for key in (*SCALARS, *ARRAYS) if f"`{key}`" not in PAGES["docs/reference/chains.md"]] == []
