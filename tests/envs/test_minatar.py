import shutil

import pytest
import yaml

from pmt_ray.api import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.probe import Probe, probe_here
from pmt_ray.study.file import read_study
from tests.conftest import ROOT

STUDY = ROOT / "studies/minatar.yaml"
pytestmark = pytest.mark.slow


def test_a_seed_decides_a_visit_to_each_game():
    cell = plan_study(load_study(STUDY)).cells[0]
    for task in cell.task_list.tasks:
        finding = probe_here(Probe("", 128, resets=True), task.spec.id, load_player("random", task))
        assert (finding.faults, finding.sample is None) == ((), False)


def test_a_tiny_version_trains_on_every_game(measure, tmp_path):
    tiny = {"tau": 16, "steps": 1024, "checkpoints": 1, "evaluation_steps": 50, "seeds": 1}
    shutil.copy(STUDY.with_name("minatar_games.py"), tmp_path)
    (path := tmp_path / "tiny.yaml").write_text(yaml.dump(read_study(STUDY) | tiny))
    run = measure(path, tmp_path / "out")
    rates = run.tables["checkpoints"].groupby("task_name")["reward_rate"].max()
    assert (run.results["tasks_visited"].tolist(), list(rates.index)) == (
        [3],
        ["Asterix", "Breakout", "Space Invaders"],
    )
    assert rates["Space Invaders"] > 0
