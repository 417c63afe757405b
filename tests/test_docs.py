import re

import pytest

from pmt_ray.study.cell import Cell
from pmt_ray.study.plan import plan_study
from pmt_ray.study.sweep import load_study
from tests.conftest import ROOT

PAGES = {page.name: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def examples(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    return [pytest.param(code, id=name) for name, text in PAGES.items() for code in pattern.findall(text)]


@pytest.mark.parametrize("code", examples("yaml"))
def test_studies_can_be_planned(code, tmp_path):
    (tmp_path / "study.yaml").write_text(code)
    assert plan_study(load_study(tmp_path / "study.yaml")).blocks


@pytest.mark.usefixtures("run_study")
@pytest.mark.parametrize("code", examples("python"))
def test_programs_run_and_print(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"\d", capsys.readouterr().out)


def test_every_key_and_column_is_described(sweep_run):
    assert [key for key in Cell.model_fields if f"| `{key}` |" not in PAGES["study-file.md"]] == []
    columns = {*sweep_run.results, *sweep_run.tasks} - set(Cell.model_fields)
    assert [column for column in columns if f"`{column}`" not in PAGES["results.md"]] == []
