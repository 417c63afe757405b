import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.study.file import parse_overrides
from tests.conftest import ROOT

BASE = "tasks: [Hopper, Ant]\ntau: 1000\n"


@pytest.fixture
def cells(tmp_path):
    def load(content, *assignments):
        path = tmp_path / "study.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_study(path, parse_overrides(assignments)).cells

    return load


@pytest.mark.parametrize(
    "spelling", ["10000", "1e4", "1E+4", "1.0e4", "10_000", "'1e4'", "10000.0", "010000", "[1e4, 10_000]"]
)
def test_spellings_of_a_number(cells, spelling):
    assert [cell.tau for cell in cells(f"tasks: [Hopper]\ntau: {spelling}")] == [10_000]


def test_numbers_in_kwargs_are_numbers_too(cells):
    (cell,) = cells("tasks: [{env: Hopper, kwargs: {a: 1e-3, b: no, c: '1e3'}}]\ntau: 1")
    assert cell.tasks[0].kwargs == {"a": 0.001, "b": False, "c": "1e3"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(cells, encoding):
    assert cells(f"# τ\n{BASE}".replace("\n", "\r\n").encode(encoding)) == cells(BASE)


def test_lists_are_swept_and_include_overrides_the_file(cells):
    study = "tasks: [Hopper, Ant]\ntau: [10, 20]\nrel_error: [0.2, 0.1]\n"
    study += "include: [{tau: 30}, {tau: 10, epsilon: 2}, {tau: 10}]"
    assert [(cell.tau, cell.rel_error, cell.epsilon) for cell in cells(study)] == [
        *((tau, error, None) for tau in (10, 20, 30) for error in (0.2, 0.1)),
        (10, None, 2),
    ]


def test_a_key_that_a_method_ignores_makes_no_cells_of_it(cells):
    swept = cells(BASE + "method: [direct, resampled]\nhorizon: [10, 20]\nprecision: 0.1")
    assert [(cell.method, cell.grows) for cell in swept] == [("direct", False), ("direct", False), ("resampled", True)]


def test_set_overrides_the_file(cells):
    swept = cells(BASE + "rel_error: 0.2", "tau=[1e2, 300]", "epsilon=0.5", "switching={matrix: [[0, 1], [1, 0]]}")
    assert [(cell.tau, cell.rel_error, cell.epsilon) for cell in swept] == [(100, None, 0.5), (300, None, 0.5)]
    assert swept[0].switching == ((0, 1), (1, 0))


def test_a_policys_path_on_the_command_line_is_relative_to_the_shell(cells, monkeypatch):
    monkeypatch.chdir(ROOT)
    swept = cells(BASE, "policy=[SB3:My/a.zip, 'python:a.b:Make:c:d', zoo:QR-DQN]")
    assert [cell.policy for cell in swept] == [f"sb3:{ROOT}/My/a.zip", f"python:a.b:Make:{ROOT}/c:d", "zoo:qrdqn"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reward": "clipped"}, "settings of Atari games"),
        ({"sticky": 0.25}, "settings of Atari games"),
        ({"device": "cuda"}, "only a CnnPolicy"),
        ({"actions": "sampled"}, "bundled acts only greedily"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        plan_study(load_study({"tasks": ["Hopper"], "tau": 10} | keys))


def test_a_dict_may_hold_numpy_values():
    study = {"tasks": ("Hopper",), "tau": np.array([10, 20]), "seed": range(2), "rel_error": np.float64(0.2)}
    assert [(cell.tau, cell.seed) for cell in load_study(study).cells] == [(10, 0), (10, 1), (20, 0), (20, 1)]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("rel_eror=0.1", "rel_eror: unknown key. Did you mean 'rel_error'"),
        ("tau=0", "tau: 0 is not allowed. Give a whole number of 1 or more"),
        ("tau=[10, -5]", "tau: -5 is not allowed"),
        ("tau=2.5", "tau: 2.5 is not allowed"),
        ("tau=true", "tau: True is not a finite number"),
        ("tau=.inf", "tau: inf is not a finite number"),
        ("tau=1,000", "tau: .*no comma"),
        ("tau=", "tau: the value is empty"),
        ("tau=[]", "tau: the list is empty"),
        ("tau=1e12", "tau: .* too large: the limit is 10,000,000"),
        ("tau=1e7", "too large.*environment steps.*Lower tau, horizon or seeds"),
        (f"seed={list(range(2001))}", "over 2,000 cells. Shorten seed"),
        ("seeds=[0, 1]", "seeds: give the number of repeats"),
        ("rel_error=10%", "rel_error: .*0.1 for 10%"),
        ("rel_error=10", "rel_error: 10 is over 100%"),
        ("epsilon=0", "epsilon: 0 is not allowed"),
        ("starts=every", "starts: .*a count, or all"),
        ("num_tasks=3", "num_tasks: 3 is more than the 2"),
        ("policy=bundeld", "policy: .*Did you mean 'bundled'"),
        ("policy=zoo:dreamer", "policy: .*Choose from"),
        ("policy=sb3", "policy: .*Write sb3:PATH"),
        ("policy=python:my/file.py:make", "policy: .*Write python:MODULE:FACTORY"),
        ("actions=stochastic", "actions: .*Choose from: greedy, sampled"),
        ("sticky=true", "sticky: True is not allowed.*0.25"),
        ("trust='no'", "trust: .*boolean"),
        ("tasks=[{env: Ant, reward_scale: 0}]", "tasks, entry 1, reward_scale: 0 is not allowed"),
        ("policy=3", "policy: .*string"),
        ("switching=cyclic", "switching: .*Did you mean 'cycle'"),
        ("switching=[[1, 0], [0, 1]]", "switching: .*matrix:"),
        ("switching={matrix: [[0.5, 0.4], [1, 0]]}", "switching: row 1 sums to 0.9"),
        ("switching={matrix: [[0, 1], [2, -1]]}", "switching: row 2 .* negative"),
        ("switching={matrix: [[0, 1], [1]]}", "switching: row 2 has 1 entries"),
        ("switching={matrix: [[1, 0], [0, 1]]}", "switching: tasks 1 and 2 cannot"),
        ("switching={matrix: [[1]]}", "switching: the matrix has 1 rows"),
        ("tasks=[]", "tasks: give from 1"),
        ("tasks=[Ant, {env: Hopper, kwarg: {}}]", "tasks, entry 2: kwarg: unknown key. Did you mean 'kwargs'"),
        ("tasks=[{policy: random}]", "tasks, entry 1, env: this key is needed"),
        ("tasks=[[Hopper], [Ant]]", "tasks, entry 1: .* is not a task"),
        ("include=[{tua: 3}]", "include, entry 1: tua: unknown key. Did you mean 'tau'"),
        ("include=[{num_tasks: 1, switching: no_repeat}]", "no_repeat needs two tasks"),
        ("include={tau: 3}", "include: give a list"),
        ("precision=0.05", "precision: only a pool can grow. Set method: resampled"),
        ("precision=5", "precision: 5 is not allowed.*0.05 for ±5%"),
        ("pool=1", "pool: 1 is not allowed"),
        (
            "include=[{method: resampled, visit_length: geometric, tau: 1e6}]",
            "16 visits of 6τ .* are 192,000,000 steps",
        ),
        ("include=[{method: resampled, on_return: resume, pool: 4, budget: 9}]", "budget. Under resume, no stream"),
        ("visit_length=random", "visit_length: .*geometric"),
        ("include=[{method: resampled, tau: 1e7}]", "The pool is too large.*pmt predict"),
        ("include=[{method: resampled, precision: 0.1, budget: 500}]", "budget: the first 16 visits .* 32,000 steps"),
        ("tau", "write KEY=VALUE"),
    ],
)
def test_bad_values_name_the_key_and_the_fix(cells, assignment, message):
    with pytest.raises(InputError, match=message):
        cells(BASE, assignment)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no study"),
        ("tasks: [Hopper]", "tau: this key is needed"),
        (BASE + "tau: 3", "line 3: tau is given twice"),
        (BASE + "epsilon: 1\nrel_error: 0.1", "both given"),
        ("tasks:\n\t- Hopper", "line 2: .*spaces, not tabs"),
        ("tasks: [Hopper\ntau: 3", "line 2"),
        ("kind:\N{NO-BREAK SPACE}mixing\n" + BASE, "no-break spaces"),
        ("tasks: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("# café\n".encode("latin-1") + BASE.encode(), "Save it as UTF-8"),
        pytest.param("#" * 2_000_000, "over 1 MB", id="huge"),
    ],
)
def test_bad_files_name_the_cause(cells, content, message):
    with pytest.raises(InputError, match=message):
        cells(content)


def test_zoo_dir_is_relative_to_the_file(zoo_dir, tmp_path):
    (tmp_path / "agents").symlink_to(zoo_dir)
    (tmp_path / "study.yaml").write_text("tasks: [Hopper]\ntau: 10\npolicy: zoo:a2c\nzoo_dir: agents")
    assert plan_study(load_study(tmp_path / "study.yaml")).cells[0].players[0].trained_on == "Hopper-v3"
