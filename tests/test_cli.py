import json
import re
import subprocess
import sys

import pytest

import pmt_ray
from tests.conftest import pmt, pmt_here

OWN_ENV = """
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

class Chatty(CartPoleEnv):
    def reset(self, **options):
        print("resetting")
        return super().reset(**options)

gym.register("Chatty-v0", Chatty)
"""
STUDY = "tasks: ['own_env:Chatty-v0', {env: Pendulum, name: '[/odd] :smile:'}]\npolicy: random\ntau: 1e1\nhorizon: 50\n"


@pytest.fixture
def study(tmp_path):
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies/own_env.py").write_text(OWN_ENV)
    (tmp_path / "studies/small.yaml").write_text(STUDY)
    return tmp_path / "studies/small.yaml"


@pytest.mark.slow
def test_importing_and_help_load_neither_ray_nor_torch():
    program = (
        "import sys, pmt_ray, pmt_ray.cli; pmt_ray.cli.app(['--help'], standalone_mode=False);"
        "pmt_ray.return_mixing_times, pmt_ray.load; print({'ray', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")


@pytest.mark.slow
def test_plan_run_and_report_on_one_cpu(study, tmp_path):
    planned = pmt("plan", study, "--set", "tau=[10, 20]", cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert re.search(r"Cells: 2,.*\nSteps: 6,000\nDisk: .*B\nTime: +about \d+ s", planned.stdout)
    assert not (tmp_path / "runs").exists()

    ran = pmt("run", study, "--workers", 1, "--set", "include=[{tasks: [CartPole]}]", cwd=tmp_path)
    folder = tmp_path / "runs/small"
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("Entries are means"), "nothing comes before the summary"
    assert "[/odd] :smile:" in ran.stdout
    assert f"{pmt_ray.load(folder).results['reward_rate'][:3].mean():.3g}" in ran.stdout
    assert ran.stdout.endswith(f"Report: {folder}/report.html\n")
    assert {line.partition(":")[0] for line in ran.stderr.splitlines()} == {"small", "Rollouts", "Estimates"}
    assert "\x1b" not in ran.stdout + ran.stderr
    widened = pmt_here("plan", study, "--set", "seeds=4", cwd=tmp_path)
    assert "Steps: 4,000, of which 1,000 are not yet" in widened.stdout

    assert ran.stdout == pmt_here("summary", "runs/small", cwd=tmp_path).stdout + f"Report: {folder}/report.html\n"
    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    assert pmt_here("report", "runs/small", cwd=tmp_path).stdout == f"Report: {folder}/report.html\n"
    assert (folder / "report.html").read_bytes() == page


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("horizont=5", "horizont: unknown key. Did you mean 'horizon'?"),
        ("tau=0", "tau: 0 is not allowed"),
        ("tau=1e7", "The study is too large"),
        ("tasks=[Hoper]", "tasks: Gymnasium has no environment 'Hoper'"),
        ("policy=zoo:ppo", "policy: sb3/ppo-Chatty-v0 is not in the cache"),
        ("tasks=[{env: Ant-v5, policy: bundled}]", "policy: bundled does not fit Ant-v5"),
    ],
)
def test_bad_input_exits_with_2_before_anything_is_written(study, tmp_path, assignment, message, monkeypatch):
    monkeypatch.setenv("PMT_ZOO_DIR", "")
    result = pmt_here("run", study, "--set", "horizon=1000", "--set", assignment, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: {message}")
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_policy_check_prints_one_json_object(study):
    result = pmt("policy", "check", "random", "own_env:Chatty-v0", "--episodes", 5, "--json", cwd=study.parent)
    checked = json.loads(result.stdout)
    assert (checked["episodes"], checked["reward_rate"], checked["env"]) == (5, 1, "Chatty-v0")
    assert min(checked["mean_return"], checked["std_return"], checked["steps_per_second"]) > 0
