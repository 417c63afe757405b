import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pmt_ray import InputError, return_mixing_times
from pmt_ray.cli import app
from tests.conftest import ROOT, pmt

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
    manual = (ROOT / "docs/estimate.md").read_text(encoding="utf-8")
    assert [key for key in found if f"`{key}`" not in manual] == []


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
    assert found["notes"] == ["The rewards do not vary, so one step gives their rate."]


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
        "print({'ray', 'torch', 'gymnasium', 'matplotlib', 'pandas', 'pyarrow', 'scipy.stats'} & set(sys.modules))"
    )
    answer, loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / name], text=True).splitlines()
    assert (strict_json(answer)["steps"], loaded) == (len(REWARDS), needed)
