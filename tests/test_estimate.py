import inspect
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pmt_ray
from pmt_ray import InputError, return_mixing_times
from pmt_ray.cli import app
from pmt_ray.report.estimate import Estimate
from tests.conftest import pmt

REWARDS = np.random.default_rng(0).normal(2, 1, 20_000)


def strict_json(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))


@pytest.fixture
def estimate(tmp_path, capsys):
    def estimate(rewards, *options):
        np.save(tmp_path / "r.npy", rewards)
        app(["estimate", str(tmp_path / "r.npy"), *options], standalone_mode=False)
        printed = capsys.readouterr().out
        return strict_json(printed) if "--json" in options else printed

    return estimate


def test_the_json_has_the_librarys_answer_and_every_key_is_described(estimate):
    found = estimate(REWARDS, "--json")
    assert found["epsilon"] == pytest.approx(0.1 * REWARDS.mean())
    assert found["t_ret"] == return_mixing_times(REWARDS, found["epsilon"]).mean()
    assert found["t_ret_law"] == pytest.approx(1.8319 / 0.2**2, rel=0.1)
    assert (found["method"], found["steps"], found["notes"]) == ("direct", 20_000, [])
    assert found["short_horizon"] is False
    described = re.findall(r"^ {4}(\w+)(?: \(.+?\))?: ", inspect.getdoc(Estimate), re.MULTILINE)
    assert sorted(described) == sorted(found)


def test_python_gives_what_the_command_prints(estimate):
    found = pmt_ray.estimate(REWARDS, rel_error=0.2)
    assert estimate(REWARDS, "--rel-error", "0.2") == f"{found}\n"
    assert estimate(REWARDS, "--rel-error", "0.2", "--json") == {k: v for k, v in vars(found).items() if k[0] != "_"}
    assert pickle.loads(pickle.dumps(found)) == found


def test_an_interval_is_printed_with_the_digits_that_tell_its_ends_apart():
    found = pmt_ray.estimate(REWARDS + 1000)
    shown = re.search(r"Reward rate: (\S+) a step \(95% interval: (\S+) to (\S+)\)", str(found)).groups()
    expected = (found.reward_rate, found.reward_rate_low, found.reward_rate_high)
    assert [float(text.replace(",", "")) for text in shown] == pytest.approx(expected, abs=0.001)


def test_in_a_notebook_a_users_text_stays_text():
    page = pmt_ray.estimate(pd.DataFrame({"<i>x</i>": REWARDS, "y": 0}), column="<i>x</i>")._repr_html_()
    assert "&lt;i&gt;x&lt;/i&gt;" in page
    assert "<i>" not in page
    assert f"{REWARDS.mean():.3g}" in page


def test_the_figure_shows_the_warm_up_the_band_and_t_ret():
    found = pmt_ray.estimate(np.append(REWARDS[:2000] - 2, REWARDS))
    over_time, settling = found.plot().axes
    assert over_time.patches[1].get_bbox().x1 == found.warm_up
    assert settling.patches[0].get_bbox().height == pytest.approx(2 * found.epsilon)
    assert settling.lines[0].get_ydata()[-1] == pytest.approx(found.reward_rate)
    assert settling.lines[-1].get_xdata()[0] == found.t_ret


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rewards", [[1.0], np.zeros(50), np.ones(50), np.arange(50), [REWARDS, [2.0]]])
def test_odd_traces_can_be_shown_in_a_notebook(rewards):
    for found in (pmt_ray.estimate(rewards), pmt_ray.compare(rewards, rewards)):
        assert found.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_command_draws_on_request(estimate, tmp_path):
    estimate(REWARDS, "--plot", str(tmp_path / "figure.svg"))
    assert "<svg" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="--plot"):
        estimate(REWARDS, "--plot", str(tmp_path / "r.npy"))


@pytest.mark.parametrize("arguments", [{"rel_error": "0.1"}, {"epsilon": [1]}, {"rel_error": True}, {"epsilon": 0}])
def test_python_names_its_own_arguments(arguments):
    with pytest.raises(InputError, match=f"^{next(iter(arguments))}: .* is not allowed"):
        pmt_ray.estimate(REWARDS, **arguments)


def test_absurd_episode_lengths_are_refused():
    with pytest.raises(InputError, match="limit"):
        pmt_ray.estimate([1, 2], episode_lengths=[10**10, 10**10])


@pytest.mark.slow
def test_a_training_runs_monitor_folder_gives_the_rate_of_its_steps(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    steps = []

    def record(local, _):
        steps.append((local["rewards"].copy(), local["dones"].copy()))
        return True

    # Episodes of uneven lengths, and a last one in each environment that does not finish.
    envs = make_vec_env("InvertedDoublePendulum-v5", n_envs=4, seed=0, monitor_dir=str(tmp_path))
    PPO("MlpPolicy", envs, n_steps=256, n_epochs=2, seed=0, device="cpu").learn(3000, callback=record)
    envs.close()
    rewards, dones = np.transpose(steps, (1, 2, 0))
    finished = [trace[: np.flatnonzero(ends)[-1] + 1] for trace, ends in zip(rewards, dones, strict=True)]
    logged, stepped = pmt_ray.estimate(tmp_path, warm_up=0), pmt_ray.estimate(finished, warm_up=0)
    assert (logged.traces, logged.steps) == (4, stepped.steps)
    assert logged.reward_rate == pytest.approx(stepped.reward_rate, rel=1e-6)
    whole = pmt_ray.estimate(rewards.T)
    assert whole.reward_rate_low < pmt_ray.estimate(tmp_path).reward_rate < whole.reward_rate_high


def test_the_three_formats_print_the_same(estimate, tmp_path, capsys):
    expected = estimate(REWARDS, "--epsilon", "0.3")
    assert f"t_ret:       {return_mixing_times(REWARDS, 0.3).mean():.3g} steps" in expected
    table = pd.DataFrame({"step": range(len(REWARDS)), "[/odd] :smile:": REWARDS})
    table.to_csv(tmp_path / "r.csv", sep=";", decimal=",")
    table.to_parquet(tmp_path / "r.parquet")
    for name in ("r.csv", "r.parquet"):
        app(["estimate", str(tmp_path / name), "--column", "[/odd] :smile:", "--epsilon", "0.3"], standalone_mode=False)
        assert capsys.readouterr().out == expected + "Note: The rewards are column '[/odd] :smile:'.\n"


def test_the_short_horizon_warning_asks_for_enough_steps(estimate):
    warning = estimate(REWARDS[:500]).splitlines()[-1]
    wanted = int(
        re.match(r"Warning: Short horizon.*noisy.*low. Record about ([\d,]+) steps", warning)[1].replace(",", "")
    )
    assert wanted < len(REWARDS)
    assert not estimate(REWARDS[:wanted], "--json")["short_horizon"]


def test_infinite_values_are_null_with_a_reason(estimate):
    found = estimate(np.repeat([1, 2, 4], 100), "--epsilon", "1e-300", "--json")
    assert (found["t_ret_high"], found["t_ret_law"]) == (None, None)
    assert re.search("no upper end.*law has no value.*Short horizon", " ".join(found["notes"]))
    assert "inf" not in estimate(np.repeat([1, 2, 4], 100), "--epsilon", "1e-300")


def test_all_zero_rewards(estimate):
    found = estimate(np.zeros(100), "--json")
    assert [found[key] for key in ("reward_rate", "epsilon", "t_ret", "t_ret_high", "t_ret_law")] == [0, 0, 1, 1, 0]
    assert [found[key] for key in ("reward_rate_low", "reward_rate_high", "steps_needed")] == [0, None, None]
    assert found["notes"][0] == "The rewards do not vary, so one step gives their rate."
    assert found["notes"][1].startswith("The rewards are all 0")


@pytest.mark.parametrize(
    "options",
    [f"--rel-error {value}" for value in (0, -1, 10, "nan")]
    + [f"--epsilon {value}" for value in (0, -1, "inf", "nan")]
    + ["--epsilon 1 --rel-error 0.1"],
)
def test_bad_errors_are_refused(estimate, options):
    with pytest.raises(InputError, match=options.split()[0]):
        estimate(REWARDS, *options.split())


@pytest.mark.slow
def test_bad_input_exits_with_2_and_one_line(tmp_path):
    np.save(tmp_path / "r.npy", [1, np.nan])
    result = pmt("estimate", tmp_path / "r.npy", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "Error: rewards: step 1 is nan. Every reward must be a finite number.\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "save", "needed"), [("r.npy", np.save, "set()"), ("r.csv", np.savetxt, "{'pyarrow'}")]
)
def test_nothing_slow_is_imported(tmp_path, name, save, needed):
    save(tmp_path / name, REWARDS)
    program = (
        "import sys, pmt_ray.cli; pmt_ray.cli.app(['estimate', sys.argv[1], '--json'], standalone_mode=False);"
        "print({'ray', 'torch', 'gymnasium', 'matplotlib', 'pandas', 'pyarrow', 'scipy', 'numba'} & set(sys.modules))"
    )
    answer, loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / name], text=True).splitlines()
    assert (strict_json(answer)["steps"], loaded) == (len(REWARDS), needed)
