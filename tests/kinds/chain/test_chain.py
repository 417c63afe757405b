import shutil

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import yaml
from ray.tune import ExperimentAnalysis

import pmt_ray
from pmt_ray import InputError
from pmt_ray.api import write_report
from pmt_ray.chains.measures import SCALARS
from pmt_ray.kinds.chain.kind import KIND
from pmt_ray.kinds.table import load_study
from pmt_ray.report.page import report_folder
from tests.conftest import ROOT, pmt_here

STUDY = {
    "kind": "chain",
    "env": {"family": "bottleneck", "size": 4, "rooms": 2},
    "scale": {"rooms": 2},
    "nu": [0, 1, 3],
    "seeds": 2,
    "include": [{"env": {"family": "passive", "size": 2, "exponent": 1}, "nu": [0, 2], "policy": "uniform"}],
}


@pytest.fixture(scope="module")
def chain_run(run_undrawn, tmp_path_factory):
    return run_undrawn(STUDY, tmp_path_factory.mktemp("runs") / "<b>rooms")


def test_rows_are_the_measures_of_the_scaled_worlds(chain_run):
    results = chain_run.results
    assert results.query("repeat == 0")["num_states"].tolist() == [32, 64, 128, 64, 128]
    direct = pmt_ray.exact_measures(gym.make("pmt_ray.envs:pmt/Bottleneck-v0", size=4, rooms=8), rel_error=0.1)
    row = results.query("family == 'bottleneck' and rooms == 8 and repeat == 0").iloc[0]
    keys = [key for key in SCALARS if direct[key] is not None]
    assert row[keys].tolist() == pytest.approx([direct[key] for key in keys])
    assert row["max_update_rate"] == 1 / direct["t_mix"]
    occupancy = chain_run.tables["occupancy"].query("cell == 2")
    assert occupancy["probability"].tolist() == pytest.approx(direct["stationary"].tolist())

    passive = results.query("family == 'passive'")
    assert np.isinf(passive["t_mix"]).all()
    assert passive["residence_time"].tolist() == pytest.approx([4] * 4)
    assert passive["task_diameter"].tolist() == pytest.approx((4 * (passive["rooms"] - 1)).tolist())


def test_tune_has_each_cell_with_its_means(chain_run, experiment_of):
    trials = ExperimentAnalysis(experiment_of(chain_run)).dataframe().sort_values("config/cell")
    assert trials["t_cesaro"].tolist() == chain_run.results.groupby("cell")["t_cesaro"].mean().tolist()


def test_the_report_fits_exponents_beside_the_papers(chain_run, capsys):
    fits = pd.read_csv(f"{chain_run.path}/fits.csv").query("line.str.startswith('bottleneck')").set_index("measure")
    means = chain_run.results.query("family == 'bottleneck'").groupby("num_states")["best_diameter"].mean()
    assert fits.loc["best_diameter", "k"] == pytest.approx(np.polyfit(np.log(means.index), np.log(means), 1)[0])
    assert fits.loc["paper_bound", "k"] == pytest.approx(1)

    page = open(f"{chain_run.path}/report.html").read()  # noqa: SIM115
    assert (page.count("<img"), page.count("Definition 1 holds"), "<b>" in page) == (5, 2, False)
    KIND.summary([chain_run]).print()
    assert "t_mix: infinite, because the chain is periodic" in capsys.readouterr().out


def test_a_stored_run_opens_and_compares_with_its_own_kind_only(chain_run, tmp_path):
    stored = pmt_ray.load(shutil.copytree(ROOT / "tests/stored_runs/v3_chain", tmp_path / "old"))
    for name, table in chain_run.tables.items():
        assert (stored.tables[name].dtypes.to_dict(), stored.tables[name].empty) == (table.dtypes.to_dict(), False)
    with pytest.raises(InputError, match="no axes in common"):
        report_folder([stored, pmt_ray.load(ROOT / "tests/stored_runs/v2")], None)
    with pytest.raises(InputError, match="holds a chain run"):
        pmt_ray.run({"tasks": ["CartPole"], "policy": "random", "tau": 5}, stored.path)
    with pytest.raises(InputError, match="Only a mixing run has traces"):
        stored.per_start(0)


@pytest.mark.slow
def test_a_stored_run_is_drawn_beside_a_new_one(chain_run, tmp_path):
    stored = pmt_ray.load(shutil.copytree(ROOT / "tests/stored_runs/v3_chain", tmp_path / "old"))
    write_report([stored, chain_run], report_folder([stored, chain_run], None))
    assert "Exact mixing measures: old, " in (tmp_path / "comparison/report.html").read_text()


def test_plan_takes_a_dotted_key(tmp_path):
    (tmp_path / "rooms.yaml").write_text(yaml.safe_dump(STUDY))
    printed = pmt_here("plan", "rooms.yaml", "--set", "env.size=20", cwd=tmp_path).stdout
    assert "3,200" in printed
    assert "skipped above 2,500" in printed


def test_lists_inside_env_are_swept_and_include_changes_part_of_it():
    env = {"family": "bottleneck", "size": 3, "rooms": [2, 3]}
    cells = load_study({"kind": "chain", "env": env, "include": [{"env": {"switching": "random", "rooms": 5}}]}).cells
    assert [(c.env.size, c.env.rooms, c.env.switching) for c in cells] == [
        (3, 2, "cycle"),
        (3, 3, "cycle"),
        (3, 5, "random"),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "chian"}, "Did you mean 'chain'"),
        ({"env": "spatial"}, "env: give a mapping"),
        ({"env": {"family": "spatial"}}, "rooms does not apply to spatial"),
        ({"env": {"sise": 4}}, "Did you mean 'size'"),
        ({"nu": 0.25}, "nu = 0.25: rooms: 2.5 is not allowed"),
        ({"nu": -1}, "only scaled up"),
        ({"nu": 40_000}, "the limit is 1,000,000"),
        ({"scale": {}}, "nothing grows"),
        ({"epsilon": 1}, "total variation"),
        ({"exploration": 0.2}, "only policy: epsilon_greedy"),
        ({"seeds": 10_000}, "the limit is 20,000"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        load_study(STUDY, keys)


def test_a_forgotten_kind_is_named():
    with pytest.raises(InputError, match="Add kind: chain"):
        load_study({key: value for key, value in STUDY.items() if key != "kind"})
