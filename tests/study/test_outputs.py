"""A run's tables and report change together, and those that another study replaces can be had back."""

import itertools
import shlex
import shutil
import signal
from contextlib import nullcontext

import pandas as pd
import pytest
from rich.console import Console

import pmt_ray
from pmt_ray import InputError
from pmt_ray.api import write_report
from pmt_ray.errors import RunError
from pmt_ray.kinds.table import kind_named
from pmt_ray.report.drawing import Picture
from pmt_ray.report.page import report_folder
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from pmt_ray.study.lock import locked
from pmt_ray.study.outputs import hand_in
from tests.conftest import ROOT, first_is_quick, pmt_here, without_figures
from tests.study.conftest import STUDY
from tests.study.stand_ins import Disk
from tests.toy_envs import payout

OTHER = STUDY | {"tasks": [payout(mean=5, noise=1), payout(mean=9)]}
OLD_REPORT = dict.fromkeys(("report.html", "fits.csv", "figures/tasks.png", "figures/running_averages.pdf"), b"old")


def outputs(folder):
    paths = [*folder.glob("[!.]*"), *folder.glob("figures/*")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}


def notices(caplog):
    """What was logged about earlier results, without the warnings about the new ones."""
    return [record.getMessage() for record in caplog.records if record.name == "pmt_ray.study.earlier"]


def copies(folder):
    return list(folder.glob("earlier-results/*"))


@pytest.fixture
def run(monkeypatch, tmp_path):
    """pmt_ray.run into `tmp_path`, in this process."""
    monkeypatch.setattr("pmt_ray.rollout.cluster.connected", lambda *arguments: nullcontext(1))
    monkeypatch.setattr("pmt_ray.rollout.cluster.cluster_cpus", lambda: 1)
    monkeypatch.setattr("pmt_ray.rollout.served_folder.reachable", nullcontext)
    monkeypatch.setattr("pmt_ray.study.ray_engine.RayEngine", lambda folder, console, *_: Engine(folder, console))
    return lambda study: pmt_ray.run(study, tmp_path, quiet=True)


@pytest.fixture
def undrawn(monkeypatch):
    """Reports are a page with the reward rates, which takes no time."""
    for name in ("mixing", "chain", "tabular", "reinforce"):
        monkeypatch.setattr(kind_named(name), "report", lambda runs: {"report.html": runs[0].results.to_csv().encode()})


@pytest.fixture
def reported(first, tmp_path):
    Folder.at(tmp_path).write_together(OLD_REPORT | {"figures/mine.png": b"mine"})
    return outputs(tmp_path)


def fail_at_the_second_figure(monkeypatch, error):
    rendered = itertools.count()

    def render(picture, file_format):
        if next(rendered) == 2:
            raise error
        return b"new"

    monkeypatch.setattr(Picture, "render", render)


def test_ctrl_c_in_the_report_changes_nothing(run, reported, tmp_path, monkeypatch):
    fail_at_the_second_figure(monkeypatch, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        run(OTHER)
    fail_at_the_second_figure(monkeypatch, KeyboardInterrupt)
    assert pmt_here("report", tmp_path).returncode == 130
    assert (outputs(tmp_path), copies(tmp_path)) == (reported, [])


@pytest.mark.slow
def test_a_first_runs_tables_do_not_wait_for_its_report(run, original, tmp_path, monkeypatch):
    fail_at_the_second_figure(monkeypatch, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        run(STUDY)
    assert set(outputs(tmp_path)) == {"manifest.json", "results.parquet", "tasks.parquet", "comparisons.parquet"}
    pd.testing.assert_frame_equal(pmt_ray.load(tmp_path).results, original.results)


@pytest.mark.slow
def test_a_report_that_fails_loses_neither_runs_results(run, reported, tmp_path, monkeypatch):
    fail_at_the_second_figure(monkeypatch, OverflowError("too many points"))
    with pytest.raises(RunError, match=f"results are stored.*too many points.*pmt report {tmp_path}"):
        run(OTHER)
    assert pmt_ray.load(tmp_path).results["reward_rate"].min() > 5
    assert set(outputs(tmp_path)) == {
        "manifest.json",
        "results.parquet",
        "tasks.parquet",
        "comparisons.parquet",
        "figures/mine.png",
    }
    assert outputs(*copies(tmp_path)) | {"figures/mine.png": b"mine"} == reported


@pytest.mark.parametrize("fails_at_first", [False, True])
def test_a_report_that_is_drawn_ahead_is_stored_with_its_tables(run, original, tmp_path, monkeypatch, fails_at_first):
    class Waiting(Engine):
        def __init__(self, folder, console, workers, meanwhile):
            super().__init__(folder, console)
            waits.append(meanwhile)

    def carry_out(plan, engine):
        waits[0]()
        assert not drawn, "There are no tables yet."
        usual(plan, engine)
        waits[0]()
        assert (len(drawn), (tmp_path / "report.html").exists()) == (1, False)

    def report(runs):
        drawn.append(runs[0].results.to_csv().encode())
        if fails_at_first and len(drawn) == 1:
            raise OverflowError
        return {"report.html": drawn[-1]}

    waits, drawn, usual = [], [], (kind := kind_named("mixing")).carry_out
    monkeypatch.setattr("pmt_ray.study.ray_engine.RayEngine", Waiting)
    monkeypatch.setattr(kind, "carry_out", carry_out)
    monkeypatch.setattr(kind, "report", report)
    run(STUDY)
    assert len(drawn) == 1 + fails_at_first
    assert (tmp_path / "report.html").read_bytes() == original.results.to_csv().encode()


def test_a_kill_at_any_moment_leaves_no_mixture_and_ctrl_c_waits_for_the_end(tmp_path):
    def watched(operation):
        def call(self, *paths):
            getattr(Disk, operation)(self, *paths)
            moments.append({name: content for name, content in outputs(tmp_path).items() if ".part" not in name})
            if len(moments) == 1:
                signal.raise_signal(signal.SIGINT)

        return call

    old = dict.fromkeys(("manifest.json", "results.parquet", "tasks.parquet"), b"old") | OLD_REPORT
    new = dict.fromkeys(old.keys() - {"figures/tasks.png"} | {"figures/tau.png"}, b"new")
    Folder.at(tmp_path).write_together(old)
    moments, disk = [], type("Watched", (Disk,), {name: watched(name) for name in ("move", "delete_file")})()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        hand_in(Folder(disk, str(tmp_path), ""), new, OLD_REPORT)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert (len(moments), moments[-1]) == (len(old) - 1 + len(new), new)
    for moment in moments[:-1]:
        assert (len(set(moment.values())), "manifest.json" in moment, "report.html" in moment) == (1, True, False)


def test_pmt_report_gives_way_to_a_run_in_its_folder(reported, tmp_path):
    with locked(Folder.at(tmp_path), Console()):
        assert "another run is using" in pmt_here("report", tmp_path).stderr
    assert outputs(tmp_path) == reported


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["chain", "tabular", "reinforce"])
@without_figures()
def test_a_comparison_of_another_kind_leaves_nothing_of_the_last(original, tmp_path, kind):
    for runs in ([pmt_ray.load(ROOT / "tests/golden" / kind)], [original]):
        write_report(runs, report_folder(runs, str(tmp_path)))
    names, endings = ("rel_error", "running_averages", "tasks"), ("png", "pdf", "csv")
    figures = {f"figures/{name}.{ending}" for name in names for ending in endings}
    for_a_paper = {"summary.csv", "summary.tex", "methods.tex", "methods.bib"}
    assert set(outputs(tmp_path)) == {"manifest.json", "report.html", "fits.csv", *for_a_paper, *figures}


@pytest.mark.slow
@without_figures()
def test_another_study_says_how_to_have_the_earlier_results_back(run, original, reported, tmp_path, caplog):
    run(OTHER)
    (copy,), (told,) = copies(tmp_path), notices(caplog)
    assert outputs(copy) | {"figures/mine.png": b"mine"} == reported
    pd.testing.assert_frame_equal((kept := pmt_ray.load(copy)).results, original.results)
    assert kept.trace(0)[:].tolist() == original.trace(0)[:].tolist()

    _, *command = shlex.split(told.partition("To have them back: ")[2])
    assert pmt_here(*command).stdout == f"Report: {copy}/report.html\n"
    assert "figures/running_averages.png" in (copy / "report.html").read_text()
    with pytest.raises(InputError, match="earlier results"):
        pmt_ray.run(STUDY, copy)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn", "first")
def test_going_to_and_fro_keeps_one_copy_of_each(run, tmp_path, caplog):
    for study in (OTHER, STUDY) * 2:
        run(study)
    assert (len(copies(tmp_path)), len(notices(caplog))) == (2, 4)


@pytest.mark.usefixtures("undrawn", "first")
@pytest.mark.parametrize(
    ("change", "kept"),
    first_is_quick(
        [
            ({}, 0),
            ({"tau": [5, 10], "rel_error": [0.3, 0.1], "seeds": 3}, 0),
            ({"method": ["resampled", "direct"], "include": [{"seed": 1}]}, 0),
            ({"seeds": 1}, 1),
            ({"horizon": 70}, 1),
        ]
    ),
)
def test_a_copy_is_kept_only_if_rows_would_be_lost(run, tmp_path, caplog, change, kept):
    run(STUDY | change)
    assert (len(copies(tmp_path)), len(notices(caplog))) == (kept, kept)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("kind", "wider"),
    [("chain", {"nu": [0, 2, 1]}), ("tabular", {"seed": [1, 0]}), ("reinforce", {"size": [2, 3]})],
)
def test_widening_a_study_of_any_kind_keeps_no_copy(run, tmp_path, kind, wider):
    shutil.copytree(ROOT / "tests/golden" / kind, tmp_path, dirs_exist_ok=True)
    before = pmt_ray.load(tmp_path)
    after = run(before.manifest["study"] | wider | {"seeds": before.manifest["study"]["seeds"] + 1})
    assert len(after.results) > 2 * len(before.results)
    assert copies(tmp_path) == []


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("lost", ["manifest.json", "results.parquet"])
def test_the_rest_of_a_damaged_run_is_kept_too(run, reported, tmp_path, lost):
    (tmp_path / lost).write_bytes(b"")
    run(OTHER)
    assert outputs(*copies(tmp_path))["tasks.parquet"] == reported["tasks.parquet"]
