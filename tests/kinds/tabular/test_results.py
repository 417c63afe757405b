import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis

from pmt_ray.agents.tabular.best_rate import best_rate
from pmt_ray.agents.tabular.catalogue import make_built_in
from pmt_ray.agents.tabular.life import Life
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.errors import RunError
from pmt_ray.kinds.table import load_study
from pmt_ray.kinds.tabular.keys import TabularCell
from pmt_ray.kinds.tabular.plan import forecast, plan_study
from pmt_ray.storage import Folder
from tests.conftest import ROOT

OWN = "python:tests.kinds.tabular.own_agents"
GRID = {"epsilon": [0.35, 0.05, 0.2], "lr": [0.5, 0.1]}
STUDY = {
    "kind": "tabular",
    "env": [{"family": "bottleneck", "size": 3, "rooms": 2}, {"family": "spatial", "size": 3}],
    "agents": {
        "on_policy_rho": {"epsilon": [0.5, 0.05]},
        "q_learning": GRID,
        "mine": {"algorithm": f"{OWN}:plain_q", "note": "text", **GRID},
    },
    "steps": [100, 800],
    "tuning_seeds": 2,
    "seeds": 3,
}
MEASURES = ["reward_rate", "regret", "paper_regret"]


@pytest.fixture(scope="module")
def run(run_undrawn, tmp_path_factory):
    return run_undrawn(STUDY, tmp_path_factory.mktemp("tabular") / "run")


@pytest.fixture(scope="module")
def experiment(experiment_of, run):
    return experiment_of(run)


def regrets(env, epsilon, steps, repeats):
    spec, found = GridSpec(**env), []
    for repeat in repeats:
        life = Life(spec, partial(make_built_in, "on_policy_rho", {"epsilon": epsilon}), steps, 0, repeat)
        life.run_to(steps)
        found.append((best_rate(spec, 0, repeat) - life.reward / steps, (life.paper_ideal - life.reward) / steps))
    return np.array(found)


def test_hyperparameters_are_chosen_on_some_seeds_and_reported_on_others(run):
    assert len(run.results) == 2 * 3 * 2 * 3
    chosen = "agent == 'on_policy_rho' and family == 'bottleneck'"
    tuned = [regrets(STUDY["env"][0], epsilon, 800, [-2, -1])[:, 0].mean() for epsilon in (0.5, 0.05)]
    assert run.tables["tuning"].query(chosen)["regret"].tolist() == pytest.approx(tuned)
    assert tuned[1] < tuned[0]
    for steps, rows in run.results.query(chosen).groupby("steps"):
        assert rows[["regret", "paper_regret"]].values == pytest.approx(regrets(STUDY["env"][0], 0.05, steps, range(3)))
        assert set(rows["epsilon"]) == {0.05}


def test_grouping_tunes_dataframe_gives_the_hyperparameters_of_the_report(run, experiment):
    trials = ExperimentAnalysis(experiment).dataframe().sort_values("config/cell")
    best = trials.loc[trials.groupby(["config/env", "config/agent"], sort=False)["regret"].idxmin()]
    reported = pd.read_csv(f"{run.path}/hyperparameters.csv")
    for key in ("family", "agent", "epsilon", "lr"):
        pd.testing.assert_series_equal(best[f"config/{key}"], reported[key], check_index=False, check_names=False)


def test_trials_report_as_they_go_and_tensorboard_has_them(experiment):
    analysis = ExperimentAnalysis(experiment)
    assert {tuple(frame["steps"]) for frame in analysis.trial_dataframes.values()} == {(100, 200, 400, 800)}
    events = list(Path(experiment).glob("*/events.out.tfevents.*"))
    assert [b"ray/tune/regret" in path.read_bytes() for path in events] == [True] * 28


def test_a_users_agent_gets_the_same_goals_slips_and_draws_as_a_built_in_one(run):
    mine, built_in = (run.results[run.results["agent"] == name] for name in ("mine", "q_learning"))
    assert mine[["epsilon", "lr", *MEASURES]].values.tolist() == built_in[["epsilon", "lr", *MEASURES]].values.tolist()
    assert set(mine["note"]) == {"text"}
    assert mine["regret"].nunique() == len(mine)


def rungs_reached(curves):
    """ASHA, one trial at a time: stop where the regret is above the median of those that came as far before."""
    earlier = [[], [], []]
    for curve in curves:
        steps = 100
        for regret, others in zip(curve, earlier, strict=False):
            others.append(regret)
            if len(others) > 1 and regret > np.median(others[:-1]):
                break
            steps *= 2
        yield steps


@pytest.fixture(scope="module")
def again(run, run_study, tmp_path_factory):
    """In a copy of the folder, with ASHA and one more seed."""
    folder = shutil.copytree(run.path, tmp_path_factory.mktemp("tabular") / "again")
    return run_study(STUDY | {"scheduler": "asha", "seeds": 4}, folder, workers=2)


def test_asha_stops_trials_within_their_own_search_as_if_they_ran_in_turn(experiment, again):
    frames = ExperimentAnalysis(experiment).trial_dataframes.values()
    curves = {frame["config/cell"][0]: frame["regret"] for frame in frames}
    for _, trials in again.tables["tuning"].groupby("search"):
        assert trials["steps"].tolist() == list(rungs_reached(curves[cell] for cell in trials["cell"]))
        assert trials.loc[trials["chosen"], "regret"].item() == trials.query("steps == 800")["regret"].min()
    assert (again.tables["tuning"]["steps"] < 800).sum() > 5


def test_running_again_computes_only_what_is_new(run, again):
    before, after = ({p.name: p.stat().st_mtime_ns for p in Path(r.path, "cells").iterdir()} for r in (run, again))
    assert before.items() < after.items()
    both = run.results.merge(again.results, on=["cell", "repeat", "steps"])
    assert both["regret_x"].tolist() == both["regret_y"].tolist() != []
    assert forecast(plan_study(load_study(STUDY | {"seeds": 4})), Folder.at(run.path), 1).steps_left == 6 * 800


def test_a_stopped_trial_goes_further_and_a_damaged_one_runs_again(run, tmp_path):
    search, folder = plan_study(load_study(STUDY)).searches[0], Folder.at(tmp_path)
    first = next(search.trial(folder, search.agent.grid[0]))
    scores = list(search.trial(folder, search.agent.grid[0]))
    assert (scores[0], scores[-1]["regret"]) == (first, run.tables["tuning"].at[0, "regret"])

    (tmp_path / search.trial_path(search.agent.grid[0])).write_text('{"scor')
    assert list(search.trial(folder, search.agent.grid[0])) == scores


def test_an_agent_that_fails_late_is_named_with_its_line(tmp_path):
    search = plan_study(load_study(STUDY | {"agents": {f"{OWN}:Stubborn": {"lasts": 150}}})).searches[0]
    with pytest.raises(RunError, match=r"Stubborn with \{'lasts': 150\} failed: KeyError.*own_agents.py, line \d+"):
        list(search.trial(Folder.at(tmp_path), search.agent.grid[0]))


def test_every_key_and_column_is_described(run):
    manual = (ROOT / "docs/reference/tabular.md").read_text(encoding="utf-8")
    names = {*TabularCell.model_fields, *(column for table in run.tables.values() for column in table)} - {"note"}
    assert [name for name in names if f"`{name}`" not in manual] == []
