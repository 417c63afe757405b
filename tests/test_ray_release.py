import re
import tomllib

import pytest

from pmt_ray.api import plan_study
from pmt_ray.errors import InputError
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.cluster import connected
from tests.conftest import ROOT

CUBE = {"kind": "reinforce", "size": 3, "num_tasks": 2, "tau": 50, "steps": 100}
POLES = {"kind": "learner", "tasks": ["CartPole-v1"], "tau": 100, "steps": 4000}


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.fixture
def installed(monkeypatch):
    return lambda release: monkeypatch.setattr("pmt_ray.ray_release.version", {"ray": release}.get)


def test_the_oldest_and_newest_rays_allowed_are_those_that_are_tested():
    (ray,) = (line for line in tomllib.loads(text("pyproject.toml"))["project"]["dependencies"] if line[:4] == "ray[")
    oldest, beyond = map(int, re.fullmatch(r"ray\[.*\]>=2\.(\d+),<2\.(\d+)", ray).groups())
    assert f"\nOLD_RAY := 2.{oldest}.0\n" in text("Makefile")
    assert f"\nray==2.{beyond - 1}." in text("constraints.txt")
    assert f"Ray 2.{oldest} to 2.{beyond - 1}" in text("CONTRIBUTING.md")
    assert "make check-old-ray" in text(".ci/run")


@pytest.mark.parametrize("study", [CUBE | {"learner": ["reinforce", "ppo"]}, POLES | {"agents": ["rllib:ppo"]}])
def test_training_with_an_rllib_that_learns_wrong_values_is_refused_before_any_work(study, installed):
    installed("2.55.1")
    with pytest.raises(InputError, match=r"needs Ray 2\.56 or later\. In Ray 2\.55\.1 "):
        plan_study(load_study(study))


@pytest.mark.parametrize(("release", "learner"), [("2.48.0", "reinforce"), ("2.56.0", "ppo"), ("3.0.0.dev0", "ppo")])
def test_other_learners_and_later_releases_are_planned(release, learner, installed):
    installed(release)
    assert [cell.learner for cell in plan_study(load_study(CUBE | {"learner": learner})).cells] == [learner]


def test_a_token_that_ray_would_ignore_is_refused(installed, monkeypatch):
    installed("2.51.2")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    with pytest.raises(InputError, match=r"needs Ray 2\.52 or later\. Ray 2\.51\.2 ignores it"), connected("local"):
        pass
