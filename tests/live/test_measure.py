import io
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console
from threadpoolctl import threadpool_info, threadpool_limits

import pmt_ray
from pmt_ray import InputError
from pmt_ray.errors import RunError
from pmt_ray.study.progress import show_progress
from tests.conftest import ROOT, pmt_here
from tests.live.things import Counted, measure, random_state
from tests.rule_breakers import GlobalGenerator
from tests.toy_envs import Payout, payout

TWO = [payout("low", mean=1, noise=1), payout("high", mean=3, noise=1)]


@pytest.fixture(scope="module")
def swept():
    return pmt_ray.measure(TWO, "random", tau=[10, 40], rel_error=0.3, seeds=2)


def test_it_equals_a_run_on_ray_to_the_bit(measure_on_ray, tmp_path):
    from stable_baselines3 import PPO

    PPO("MlpPolicy", "Pendulum-v1", seed=0).save(tmp_path / "agent.zip")
    keys = {
        "tasks": ["Pendulum", {"env": "Pendulum", "kwargs": {"g": 2}, "reward_scale": 1.2}],
        "policy": ["random", f"sb3:{tmp_path}/agent.zip"],
        "method": ["direct", "resampled"],
        **{"tau": 20, "horizon": 30, "starts": 100, "rel_error": 0.5, "seeds": 2, "pool": 4, "precision": 0.3},
    }
    here, there = pmt_ray.measure(**keys), measure_on_ray(keys, tmp_path / "run")
    for name, table in there.tables.items():
        pd.testing.assert_frame_equal(here.tables[name], table, check_exact=True)
    for row in here.results.index:
        assert np.array_equal(here.trace(row), there.trace(row))
        assert here.per_start(row).equals(there.per_start(row))
    assert here.predict(10**6).equals(there.predict(10**6))
    assert str(here) == str(there)


def test_it_resamples_by_default_and_short_work_is_silent_and_writes_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    run = measure(payout(mean=2), "random")
    assert run.results[["method", "reward_rate"]].to_numpy().tolist() == [["resampled", 2]]
    assert np.array_equal(run.trace(0), np.full(80, 2))
    assert list(tmp_path.iterdir()) == []
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.slow
def test_a_result_survives_pickling_with_its_rollouts(swept):
    again = pickle.loads(pickle.dumps(swept))
    assert again.results.equals(swept.results)
    assert np.array_equal(again.trace(1), swept.trace(1))


@pytest.mark.parametrize("ending", [None, ZeroDivisionError, KeyboardInterrupt])
def test_threads_random_state_and_environments_are_left_as_they_were(ending):
    threads_seen = set()

    def policy(observation):
        threads_seen.add(torch.get_num_threads())
        if ending and Counted.open > 2:  # The probes have passed.
            raise ending
        return int(torch.rand(1) + np.random.random() > 1)

    def make():
        return Counted(mean=1 + 0 * np.random.random())

    def state():
        pools = [pool["num_threads"] for pool in threadpool_info()]
        return random_state(), torch.get_num_threads(), cv2.getNumThreads(), pools, dict(os.environ), Counted.open

    with threadpool_limits(2):
        torch.set_num_threads(2)
        try:
            before = state()
            if ending:
                with pytest.raises(RunError if ending is ZeroDivisionError else ending):
                    measure([make], policy)
            else:
                measure([make, GlobalGenerator], policy)
            assert state() == before
        finally:
            torch.set_num_threads(1)
    assert threads_seen == {1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"taus": 5}, "taus: unknown key. Did you mean 'tau'"),
        ({"kind": "chain"}, "kind: only a mixing study"),
        ({"method": "direct", "precision": 0.1}, "Set method: resampled"),
        ({"epsilon": None}, "too near zero.* every reward was 0. Check that the policy can earn .* horizon.$"),
    ],
)
def test_bad_keys_name_the_fix(keys, message):
    with pytest.raises(InputError, match=message):
        measure(lambda: Payout(mean=0), "random", **keys)


def test_a_key_of_the_other_method_is_not_ignored_in_silence(caplog):
    measure(lambda: Payout(mean=2), "random", horizon=50, pool=16)
    assert caplog.messages == ['horizon has no effect unless you also give method="direct".']


def test_it_prints_what_the_command_prints(sweep_run, capsys):
    from pmt_ray.kinds.mixing.kind import KIND

    KIND.summary([sweep_run]).print()
    words = iter(str(sweep_run).split())
    assert [word for word in capsys.readouterr().out.replace("─", "").split() if word not in words] == []


def test_a_notebook_gets_the_same_with_names_escaped():
    run = measure({"env": "CartPole", "name": "<b>pole"}, "random", include=[{"tasks": payout("<i>other")}])
    page = run._repr_html_()
    assert "<td>&lt;b&gt;pole</td>" in page
    assert not re.search("<[bi]>", page)
    unlogged = replace(run, _has_warned=False)
    assert not re.search("<[bi]>", unlogged._repr_html_())
    assert unlogged._repr_html_().count("<p>Warning: ") == repr(unlogged).count("\nWarning: ") > 0


def test_each_warning_is_logged_once_and_is_not_printed_again(caplog):
    run = measure("CartPole", "random", tau=[20, 30])
    assert caplog.messages == run.warnings() != []
    assert "Warning" not in repr(run) + run._repr_html_()
    assert f"came with {len(caplog.messages)} warnings" in repr(run)


def test_it_says_when_every_policy_would_have_the_same_rate(swept):
    assert "paid the same at every step (CartPole; MountainCar)" in " ".join(
        measure(["CartPole", "MountainCar"], "random").warnings()
    )
    assert "paid the same" not in " ".join(swept.warnings())


@pytest.mark.slow
def test_a_stored_runs_prediction_is_the_commands():
    run = pmt_ray.load(ROOT / "tests/golden/mixing")
    printed = json.loads(pmt_here("predict", run.path, "--tau", "5e7", "--json").stdout)["predictions"]
    table = run.predict(tau=5e7)
    assert table[["cell", "t_ret", "from_tau"]].to_dict("list") == pd.DataFrame(printed)[
        ["cell", "t_ret", "from_tau"]
    ].to_dict("list")
    assert "method" in table


@pytest.mark.slow
def test_a_prediction_from_memory_is_linear_in_tau(swept):
    near, far = (swept.predict(tau)["t_ret"].item() for tau in (10**6, 10**8))
    assert far / near == pytest.approx(100, rel=0.02)
    for tau, message in [(5, "^tau: the run has no t_ret at τ = 5 or below"), ("long", "^tau: 'long' is not a finite")]:
        with pytest.raises(InputError, match=message):
            swept.predict(tau)


@pytest.mark.slow
def test_a_sweep_and_a_single_cell_are_drawn_without_pyplot(swept):
    axes = swept.plot().axes[0]
    assert axes.lines[0].get_xydata().tolist() == [
        [10, swept.results["cell_t_ret"][0]],
        [40, swept.results["cell_t_ret"][2]],
    ]
    for run in (measure(TWO, "random", epsilon=0.5), measure("CartPole", "random")):
        figure = run.plot()
        assert figure.axes[0].get_xlabel() == "steps since the start"
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_other_kinds_have_no_prediction():
    run = pmt_ray.load(ROOT / "tests/golden/chain")
    with pytest.raises(InputError, match="is a chain run, which has no t_ret to extrapolate"):
        run.predict(tau=1000)


def test_a_notebook_gets_a_bar_once_the_work_is_long():
    shown = []
    for after in (3600, 1e-9):
        console = Console(file=io.StringIO(), force_jupyter=True)
        with show_progress(console, "Rollouts", 4000, "steps", after) as on_progress:
            on_progress(1000)
        shown.append(console.file.getvalue())
    assert shown[0] == ""
    assert re.fullmatch(r"\rRollouts ━{4}·{12} 1,000/4,000 steps, .* left *\n", shown[1])


ENDLESS = """
import sys, numpy as np, pmt_ray
from tests.toy_envs import Payout

opened = set()

class Watched(Payout):
    def __init__(self):
        super().__init__()
        opened.add(self)
    def close(self):
        opened.remove(self)

np.random.seed(1)
try:
    pmt_ray.measure(Watched, lambda observation: 0, tau=10**6, seeds=100)
except KeyboardInterrupt:
    print(len(opened), np.random.random() == np.random.RandomState(1).random(), {"ray", "torch"} & set(sys.modules))
"""


@pytest.mark.slow
def test_long_work_shows_a_bar_and_stops_at_ctrl_c_without_ray_or_torch():
    screen, terminal = os.openpty()
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    # A child of a shell's background job would ignore the signal.
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", start + ENDLESS], **options) as child, open(screen, "rb", 0) as shown:
        os.close(terminal)
        try:
            seen = b""
            while b"steps/s" not in seen:
                seen += shown.read(4096)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == b"0 True set()\n"
        finally:
            child.kill()
    assert "━" in seen.decode(errors="ignore")


def test_the_callback_loads_only_when_it_is_asked_for():
    assert pmt_ray.sb3.MixingCallback.__module__ == "pmt_ray.sb3"
    assert "sb3" not in pmt_ray.__all__
