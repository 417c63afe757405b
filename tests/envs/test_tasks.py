import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from pmt_ray import InputError
from pmt_ray.envs.data_files import FileUse
from pmt_ray.envs.tasks import resolve_task

MODULE = """
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
class Mine(CartPoleEnv):
    bonus = {}
gym.register("Mine-v0", Mine)
"""


@pytest.mark.parametrize(
    ("given", "resolved"), [("Hopper", "Hopper-v4"), ("Hopper-v5", "Hopper-v5"), ("CartPole", "CartPole-v1")]
)
def test_versions(given, resolved, tmp_path):
    assert resolve_task(given, {}, tmp_path).spec.id == resolved


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("Hoper", {}, "Did you mean 'Hopper'"),
        ("walker2D", {}, "Did you mean 'Walker2d'"),
        ("Hopper-v3", {}, "Write Hopper,"),
        ("Hopper, Ant", {}, "as a list"),
        ("no_such_module:Env-v0", {}, "could not be imported"),
        ("CartPole-v1", {"gravty": 3}, "gravty.*Check its kwargs"),
    ],
)
def test_bad_tasks_name_the_fix(env, kwargs, message, tmp_path):
    with pytest.raises(InputError, match=message):
        resolve_task(env, kwargs, tmp_path)


def test_making_a_mujoco_task_is_silent_and_leaves_no_log(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    resolve_task("HalfCheetah", {}, tmp_path)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_fingerprint_follows_the_source_of_a_users_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def fingerprint(bonus):
        (tmp_path / "my_tasks.py").write_text(MODULE.format(bonus))
        try:
            return resolve_task("my_tasks:Mine-v0", {}, tmp_path).fingerprint
        finally:
            del sys.modules["my_tasks"], gym.registry["Mine-v0"]

    assert fingerprint(1) == fingerprint(1) != fingerprint(20)


def test_fingerprint_follows_kwargs_and_the_files_they_name(tmp_path):
    model = Path(shutil.copy(resolve_task("Hopper-v5", {}, tmp_path).make().unwrapped.fullpath, tmp_path / "mine.xml"))
    seen = {resolve_task("Hopper-v5", kwargs, tmp_path).fingerprint for kwargs in ({}, {"healthy_reward": 2})}
    seen.add(resolve_task("Hopper-v5", {"xml_file": "mine.xml"}, tmp_path).fingerprint)
    model.write_text(model.read_text().replace('gear="200.0"', 'gear="100.0"'))
    seen.add(resolve_task("Hopper-v5", {"xml_file": "mine.xml"}, tmp_path).fingerprint)
    assert len(seen) == 4


def test_a_packages_metadata_is_not_taken_for_a_tasks_data(tmp_path):
    """numba reads it the first time that it runs, which may be during any task's probe."""
    read = {tmp_path / "levels.txt", tmp_path / "mine.egg-info/entry_points.txt"}
    assert FileUse(read=read).inputs(tmp_path) == {"levels.txt"}
