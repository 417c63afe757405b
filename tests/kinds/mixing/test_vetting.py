"""Stored rollouts are reused while an environment is the same, and only then."""

import shutil
import sys

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.envs.registration import EnvSpec

from pmt_ray import load
from pmt_ray.envs.locomotion import Locomotion
from pmt_ray.kinds.mixing.analysis.fits import all_fits
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.forecast import forecast
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from pmt_ray.study.cost import START_SECONDS
from tests import rule_breakers
from tests.conftest import ROOT, first_is_quick, pmt, pmt_here
from tests.rule_breakers import Honest, study_of, warnings_of

SMALL = {"policy": "random", "tau": 100, "horizon": 4, "seeds": 1}
MARKETS = """
from pathlib import Path
import gymnasium as gym
import pyarrow as pa
from tests.rule_breakers import Honest

HERE = Path(__file__).parent
FILE = HERE / "data/prices.txt"

def read_from_c():
    return pa.OSFile(str(FILE)).read()

class Prices(Honest):
    def __init__(self, **names):
        self.names = names

    def reset(self, *, seed=None, options=None):
        self.day, self.prices = -1, [float(word) for word in self.load().split()]
        return super().reset(seed=seed)

    def reward(self, action):
        self.day += 1
        return self.prices[self.day % len(self.prices)]

{}
gym.register("Prices-v0", Prices)
"""
LOADS = {
    "at each reset": "Prices.load = lambda self: FILE.read_text()",
    "on import": "TEXT = FILE.read_text(); Prices.load = lambda self: TEXT",
    "from C": "Prices.load = lambda self: read_from_c()",
    "a whole folder": "Prices.load = lambda self: ' '.join(map(Path.read_text, sorted(FILE.parent.glob('*.txt'))))",
    "and logs": "Prices.load = lambda self: (HERE / 'kept/a.csv').open('a').write('x') and FILE.read_text()",
}
PAYS = """
import gymnasium as gym
from tests.rule_breakers import Honest
from amounts import amount

class Pays(Honest):
    def reward(self, action):
        return {} + amount()

gym.register("Beside-v0", Pays)
"""


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def outcome(run):
    """Its reward rate, and whether anything was rolled out."""
    return pytest.approx(run.results.at[0, "reward_rate"]), run.manifest["steps_rolled_out"] > 0


def study_in(folder, task, files):
    for name, text in (files | {"study.yaml": yaml.safe_dump(SMALL | {"tasks": [task]})}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.yaml"


def market(folder, loads, files, /, **kwargs):
    task = {"env": "markets:Prices-v0", "kwargs": kwargs}
    return study_in(folder, task, files | {"markets.py": MARKETS.format(LOADS[loads])})


@pytest.mark.parametrize(
    ("loads", "kwargs", "changed_day"),
    first_is_quick(
        [
            ("at each reset", {}, 99),
            ("at each reset", {"folder": "data"}, 99),
            ("from C", {"filename": "data/prices.txt"}, 99),
            ("from C", {"sources": ["data/prices.txt"]}, 99),
            ("from C", {"config": {"market": "data/prices.txt"}}, 99),
            ("from C", {}, 30),  # Only playing can tell.
        ]
    ),
)
def test_a_changed_data_file_gives_new_rollouts_and_loses_none(loads, kwargs, changed_day, measure, tmp_path):
    def run_with(price):
        prices = " ".join(str(price if day == changed_day else 1) for day in range(100))
        return outcome(measure(market(tmp_path, loads, {"data/prices.txt": prices}, **kwargs), tmp_path / "run"))

    expected = [(1, True), (1, False), (2, True), (2, False), (1, False)]
    assert [run_with(price) for price in (1, 1, 101, 101, 1)] == expected


@pytest.mark.slow
def test_a_file_that_is_read_on_import_counts_though_this_process_reads_it_only_once(measure_on_ray, tmp_path):
    studies = (market(tmp_path, "on import", {"data/prices.txt": "1 " * 99 + last}) for last in ("1", "101"))
    assert [outcome(measure_on_ray(study, tmp_path / "run")) for study in studies] == [(1, True), (2, True)]


def test_a_file_that_is_added_to_a_folder(measure, tmp_path):
    measure(market(tmp_path, "a whole folder", {"data/a.txt": "1 " * 90}), tmp_path / "run")
    assert outcome(measure(market(tmp_path, "a whole folder", {"data/b.txt": "11"}), tmp_path / "run")) == (1.1, True)


def test_what_an_environment_writes_or_never_opens_is_no_input(measure, tmp_path):
    for text in ("a", "ab"):
        files = {"data/prices.txt": "1", "data/other.txt": text, "kept/a.csv": text, "train/notes.txt": text}
        study = market(tmp_path, "and logs", files, place="kept", filename="kept/a.csv", mode="train", root=".")
        run = measure(study, tmp_path / "run")
    assert outcome(run) == (1, False)


def paying(amount):
    hidden = np.array(amount)  # so that only playing can tell

    class Paying(Honest):
        def reward(self, action):
            return hidden

    return Paying


def test_an_id_that_is_registered_again(measure, tmp_path, monkeypatch):
    def run_with(entry_point):
        monkeypatch.setitem(gym.registry, "Mine-v0", EnvSpec("Mine-v0", entry_point))
        return outcome(measure(SMALL | {"tasks": ["Mine-v0"]}, tmp_path))

    assert run_with(paying(1)) == (1, True)
    assert run_with(paying(2)) == (2, True)
    assert run_with(lambda: paying(3)()) == (3, True)
    assert run_with(lambda: paying(3)()) == (3, False)


def test_the_time_of_an_import_is_no_setting(measure, tmp_path, monkeypatch):
    measure(study := study_of("Level", **SMALL, method="direct"), tmp_path)
    monkeypatch.setattr(rule_breakers, "STARTED", rule_breakers.STARTED + 5)
    assert outcome(measure(study, tmp_path)) == (1, False)


def test_a_module_that_only_an_entry_point_names_is_a_studys_own_too(measure, tmp_path):
    def rate(folder, amount):
        files = {"envs.py": "import gymnasium; gymnasium.register('Maze-v0', 'maze:Pays')"}
        files |= {"maze.py": PAYS.format(amount), "amounts.py": "def amount(): return 0"}
        return measure(study_in(tmp_path / folder, "envs:Maze-v0", files), tmp_path / "run").results.at[
            0, "reward_rate"
        ]

    assert [rate("a", 1), rate("b", 2), rate("b", 3)] == [1, 2, 3]


def test_two_modules_may_register_one_id(measure, tmp_path):
    files = {"first.py": PAYS.format(1), "second.py": PAYS.format(2), "amounts.py": "def amount(): return 0"}
    studies = (study_in(tmp_path, f"{module}:Beside-v0", files) for module in ("first", "second", "first", "second"))
    assert [measure(study, tmp_path / "run").results.at[0, "reward_rate"] for study in studies] == [1, 2, 1, 2]


def test_a_change_is_seen_though_the_next_study_shares_no_block(measure, tmp_path, monkeypatch):
    for amount, seed in ((1, 0), (2, 1), (2, [1, 0])):
        monkeypatch.setitem(gym.registry, "Mine-v0", EnvSpec("Mine-v0", paying(amount)))
        run = measure(SMALL | {"tasks": ["Mine-v0"], "seed": seed}, tmp_path)
    assert run.results["reward_rate"].tolist() == [2, 2]


@pytest.mark.parametrize("on_return", first_is_quick(["reset", "resume"]))
def test_blocks_that_were_stored_without_a_probe_are_played_again(on_return, measure, tmp_path, monkeypatch):
    def run_with(amount):
        shutil.rmtree(tmp_path / "probes", ignore_errors=True)
        monkeypatch.setitem(gym.registry, "Mine-v0", EnvSpec("Mine-v0", paying(amount)))
        return outcome(measure(SMALL | {"tasks": ["Mine-v0"], "on_return": on_return}, tmp_path))

    assert [run_with(amount) for amount in (1, 1, 2, 2, 3)] == [(1, True), (1, False), (2, True), (2, False), (3, True)]


def test_an_environment_that_does_not_repeat_still_resumes(measure, tmp_path):
    assert [outcome(measure(study_of("IgnoresItsSeed", **SMALL, method="direct"), tmp_path))[1] for _ in range(2)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("engine", ["measure", pytest.param("measure_on_ray", marks=pytest.mark.slow)])
def test_a_global_or_a_class_attribute_that_the_caller_sets(engine, request, tmp_path, monkeypatch):
    measure, study = request.getfixturevalue(engine), study_of("Level", **SMALL, method="direct")
    assert outcome(measure(study, tmp_path)) == (1, True)
    monkeypatch.setattr(rule_breakers, "LEVEL", 2.0)
    monkeypatch.setattr(rule_breakers.Level, "bonus", 0.5)
    monkeypatch.setattr(rule_breakers, "IN_A_PROPERTY", np.int64(10))
    monkeypatch.setattr(rule_breakers, "IN_A_HELPER", 20)
    monkeypatch.setattr(rule_breakers, "SETTINGS", {"extra": 100, "mode": "hard"})
    assert outcome(run := measure(study, tmp_path)) == (1132.5, True)
    assert ("LEVEL = 2.0, as in the calling program, though its file gives 1.0" in " ".join(warnings_of(run))) == (
        engine == "measure_on_ray"
    )


@pytest.mark.parametrize("engine", ["measure", pytest.param("measure_on_ray", marks=pytest.mark.slow)])
def test_each_study_runs_the_modules_beside_it_as_they_are_now(engine, request, tmp_path, monkeypatch):
    def rate(folder, own, helpers):
        files = {"envs.py": PAYS.format(own), "amounts.py": f"def amount(): return {helpers}"}
        run = request.getfixturevalue(engine)(study_in(tmp_path / folder, "envs:Beside-v0", files), tmp_path / "run")
        return run.results.at[0, "reward_rate"]

    monkeypatch.syspath_prepend(tmp_path / "a")  # as a script's or a notebook's folder is
    assert [rate("a", 1, 10), rate("b", 2, 20)] == [11, 22]
    if engine == "measure":
        assert [rate("a", 1, 10), rate("a", 3, 10), rate("a", 3, 40)] == [11, 13, 43]


@pytest.mark.parametrize("env", first_is_quick(["HalfCheetah", "Ant", "Walker2d"]))
def test_another_machines_rounding_is_no_change_but_a_hundredth_of_gravity_is(env, measure, tmp_path, monkeypatch):
    study = SMALL | {"tasks": [env], "policy": "bundled", "tau": 300, "horizon": 2, "epsilon": 1, "rate_from": "same"}
    first, step = measure(study, tmp_path / "run"), Locomotion.step

    monkeypatch.setattr(Locomotion, "step", lambda self, actions: step(self, np.nextafter(actions, actions * 2)))
    assert abs(measure(study, tmp_path / "other").trace(0)[:] - first.trace(0)[:]).max() > 1e-3
    assert measure(study, tmp_path / "run").manifest["steps_rolled_out"] == 0

    def heavier(self, actions):
        self._model.opt.gravity[2] = -9.91
        return step(self, actions)

    monkeypatch.setattr(Locomotion, "step", heavier)
    assert measure(study, tmp_path / "run").manifest["steps_rolled_out"] == 600


@pytest.mark.parametrize(
    ("name", "keys", "words"),
    first_is_quick(
        [
            ("BreaksLate", {"pool": 256}, "some runs of visits pay"),
            ("BreaksLate", {"method": "direct", "on_return": "resume", "horizon": 20}, "early in its life"),
            ("WearsOut", {"method": "direct", "on_return": "resume", "horizon": 20}, "early in its life"),
        ]
    ),
)
def test_drift_that_a_probe_cannot_see_is_flagged(name, keys, words, measure, tmp_path):
    (warning,) = warnings_of(measure(study_of(name, epsilon=0.5, **keys), tmp_path))
    assert warning.startswith(f"The rewards of tests.rule_breakers:{name}-v0 drift")
    assert words in warning


@pytest.mark.slow
def test_steady_rewards_are_not_flagged_though_they_change_within_each_episode(measure, tmp_path):
    tasks = [{"env": "tests.toy_envs:Payout-v0", "kwargs": {"ramp": 0.01, "max_episode_steps": n}} for n in (50, 5000)]
    study = SMALL | {
        "tasks": [*tasks, "Pendulum", "tests.rule_breakers:Seasons-v0"],
        "horizon": 480,
        "on_return": ["reset", "resume"],
        "rate_from": "same",
    }
    assert warnings_of(measure(study, tmp_path)) == []


@pytest.mark.slow
def test_runs_on_different_data_are_not_fitted_as_one_line(measure, tmp_path):
    def run_with(price, tau):
        study = market(tmp_path, "at each reset", {"data/prices.txt": f"{price} 0"})
        study.write_text(study.read_text().replace("tau: 100", f"tau: {tau}"))
        return measure(study, tmp_path / f"{price} at {tau}")

    first = run_with(1, 50)
    assert [len(all_fits(Overview([first, run_with(price, 100)]))) for price in (1, 2)] == [1, 0]


@pytest.mark.slow
def test_the_module_beside_a_study_comes_before_one_in_the_working_directory(tmp_path):
    for folder, amount in ((tmp_path, 1), (tmp_path / "other", 2)):
        study_in(folder, "envs:Beside-v0", {"envs.py": PAYS.format(amount), "amounts.py": "def amount(): return 0"})
    ran = pmt("run", "other/study.yaml", cwd=tmp_path, PYTHONPATH=str(ROOT))
    assert ran.returncode == 0, ran.stderr
    assert outcome(load(tmp_path / "runs/study")) == (2, True)


@pytest.mark.slow
def test_pmt_plan_refuses_what_a_run_would_and_counts_the_steps_of_a_changed_task(measure, tmp_path, monkeypatch):
    (study := tmp_path / "study.yaml").write_text(yaml.safe_dump(study_of("OwnGenerator")))
    assert "ignores its seed" in pmt_here("plan", study).stderr
    study.write_text(yaml.safe_dump(study_of("Level", **SMALL, method="direct")))
    measure(study, tmp_path / "run")
    assert "Steps: 800, of which 0 are not yet" in pmt_here("plan", study, "--out", tmp_path / "run").stdout
    monkeypatch.setattr(rule_breakers, "LEVEL", 2.0)
    assert "Steps: 800\n" in pmt_here("plan", study, "--out", tmp_path / "run").stdout
    assert len(list((tmp_path / "run/probes").iterdir())) == 1


def test_a_forecast_counts_the_making_of_environments_and_each_cell(tmp_path):
    def seconds(**keys):
        return forecast(plan_study(load_study(study_of("Honest", **keys))), Store(Folder.at(tmp_path)), 1).seconds

    slow = {"env": "tests.rule_breakers:SlowToMake-v0", "kwargs": {"seconds": 0.1}}
    # A sleep is never shorter than asked. Sixteen instances roll out, two are probed, and the driver makes one.
    assert seconds(tasks=[slow]) > START_SECONDS + 19 * 0.09
    assert seconds(seed=list(range(100)), tau=2) > START_SECONDS + 100 * 0.1
