import json
import re

import pytest

from pmt_ray import load
from pmt_ray.api import plan_study
from pmt_ray.chains.measures import ARRAYS, SCALARS
from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.table import load_study
from tests.conftest import ROOT, pmt

PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
# An example that begins with a file's name is a module for the others to use.
MODULES = {
    name: code for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", "".join(PAGES.values()), re.DOTALL)
}


def examples(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    found = [(name, code) for name, text in PAGES.items() for code in pattern.findall(text)]
    return [pytest.param(code, id=name) for name, code in found if code not in MODULES.values()]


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


def test_links_lead_to_a_heading_or_a_file():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT / name).parent / target if target else ROOT / name
            assert path.exists()
            if anchor:
                headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.usefixtures("run_study")
@pytest.mark.parametrize("code", examples("python"))
def test_programs_run_and_print(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"\d", capsys.readouterr().out)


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
