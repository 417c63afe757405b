import json
import shutil
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from ray.tune import ExperimentAnalysis
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pmt_ray import InputError, load
from pmt_ray.api import out_folder, plan_study
from pmt_ray.errors import RunError
from pmt_ray.kinds.table import load_study
from pmt_ray.study.manifest import RUN, claim
from tests.cluster.rig import assert_same_results
from tests.conftest import first_is_quick
from tests.kinds.learner.test_measures import DIALS, STUDY
from tests.kinds.learner.things import own, tasks_of

POLES = STUDY | {"tasks": ["CartPole", {"env": "CartPole", "kwargs": {"max_episode_steps": 9}}], "switching": "random"}
POLES |= {"tau": 35, "steps": 400, "checkpoints": 4}


def stopped(study, out, reports):
    """Leaves in `out` what a kill would, just after the first trial's last of so many reports."""
    folder, (cell, *_) = out_folder(loaded := load_study(study), out), plan_study(loaded).cells
    claim(folder, RUN)
    trial = cell.trial(cell.points[0], 0)
    assert len(list(islice(trial.reports(folder), reports))) == reports
    assert not trial.stored(folder)
    return out


@pytest.mark.parametrize(
    "keys",
    first_is_quick(
        [{}, {"on_return": "resume"}, {"tau": "episode"}, {"switching": "walk", "visit_length": "geometric"}]
    ),
)
def test_a_stopped_trial_goes_on_exactly_and_a_finished_one_is_not_run_again(keys, measure, tmp_path):
    log = tmp_path / "log"
    study = POLES | keys | {"agents": {"it": own("Wanders", log=str(log))}}
    calm = measure(study, tmp_path / "calm")
    log.unlink()
    run = measure(study, stopped(study, tmp_path / "run", reports=3))
    assert_same_results(calm.path, run.path)
    assert (run.manifest["warnings"], list(tmp_path.glob("run/learners/*/unfinished*"))) == ([], [])
    wider = measure(study | {"rel_error": [0.1, 0.3], "judged_by": ["reward_rate", "episode_return"]}, run.path)
    assert len(wider.results) == 4
    assert np.loadtxt(log)[:, 0].tolist() == list(range(1, 401)), "each step was learned from once"


@pytest.mark.slow
def test_another_error_gives_the_t_ret_that_a_new_run_would(measure, tmp_path):
    study = STUDY | {"tau": 10, "steps": 100, "checkpoints": 2}
    first = measure(study, tmp_path / "run").results["t_ret"].item()
    again, new = (measure(study | {"epsilon": 0.01}, tmp_path / out) for out in ("run", "new"))
    assert_same_results(again.path, new.path)
    assert again.results["t_ret"].item() > 3 * first


@pytest.mark.slow
def test_a_damaged_checkpoint_costs_only_time(measure, tmp_path):
    study = POLES | {"agents": {"it": own("Wanders")}}
    (saved,) = stopped(study, tmp_path / "run", reports=3).glob("learners/*/unfinished*")
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes(content)
    assert_same_results(measure(study, tmp_path / "run").path, measure(study, tmp_path / "calm").path)


def test_going_on_in_a_task_that_ignores_its_seed_is_told(measure, tmp_path):
    study = STUDY | {"tasks": tasks_of("Unseeded", "best", 2), "tau": 12, "steps": 120, "checkpoints": 4}
    run = measure(study, stopped(study, tmp_path, reports=2))
    assert "could not go on exactly" in run.manifest["warnings"][0]
    assert run.results["visits"].item() == 10


def test_evaluation_has_no_effect_on_training(measure, tmp_path):
    study = POLES | {"agents": {"it": own("Wanders")}, "checkpoints": [1, 7]}
    study |= {"tasks": [{"env": "CartPole", "kwargs": {"sutton_barto_reward": True}}]}
    few, many = measure(study, tmp_path).results["online_reward_rate"]
    assert few == many < 0


@pytest.mark.slow
def test_a_search_chooses_on_seeds_of_its_own_and_passes_over_a_point_that_diverges(measure, tmp_path):
    agents = {"it": own("Practises", blows_up_at=[30, None]), "doomed": own("Practises", blows_up_at=30)}
    run = measure(DIALS | {"agents": agents, "tau": 10, "steps": 60, "checkpoints": 6, "tuning_seeds": 2}, tmp_path)
    tuning = run.tables["tuning"]
    assert tuning[["repeat", "diverged", "chosen"]].to_numpy().tolist() == [
        *([repeat, True, False] for repeat in (-2, -1)),
        *([repeat, False, True] for repeat in (-2, -1)),
    ]
    sound, doomed = run.results.itertuples()
    assert (json.loads(sound.settings), sound.diverged, sound.repeat) == ({"blows_up_at": None}, False, 0)
    assert (doomed.diverged, doomed.diverged_at, pd.isna(doomed.policy)) == (True, 30, True)
    assert np.isnan([doomed.reward_rate, doomed.online_reward_rate, doomed.forgetting, doomed.t_ret]).all()
    assert run.tables["checkpoints"].query("cell == 1")["step"].unique().tolist() == [0, 10, 20]


@pytest.mark.parametrize("raises", [False, True])
def test_a_learner_of_ones_own_diverges_when_its_arrays_do(raises, measure, tmp_path):
    study = STUDY | {"agents": {"it": own("BlowsUp", raises=raises)}, "tau": 10, "steps": [20, 100], "checkpoints": 10}
    assert measure(study, tmp_path).results["diverged"].tolist() == [False, True]


def test_an_action_outside_the_space_ends_the_study(measure, tmp_path):
    with pytest.raises(InputError, match=r"The agent it, .* τ = 5, cannot go on: act gave 7, which is no action"):
        measure(STUDY | {"agents": {"it": own("KeepsItsArm", arm=7)}, "tau": 5, "steps": 20}, tmp_path)


def test_an_edit_to_the_data_of_a_task_or_a_learner_is_a_new_trial(measure, tmp_path, monkeypatch):
    monkeypatch.setenv("LEVEL_FILE", str(level := tmp_path / "level.txt"))
    agents = {"it": own("KeepsItsArm", switches=False, arm_file=str(arm := tmp_path / "arm.txt"))}
    study = STUDY | {"tasks": tasks_of("ReadsItsLevel", "best", 1), "agents": agents, "tau": 5, "steps": 5}
    rates = []
    for best, chosen in ("00", "10", "11"):
        level.write_text(best)
        arm.write_text(chosen)
        rates.append(measure(study, tmp_path / "run").results["reward_rate"].item())
    assert rates == [1, 0, 1]


def test_lost_episodes_are_made_again_when_they_are_needed(measure, tmp_path):
    measure(study := STUDY | {"tau": 10, "steps": 40, "checkpoints": 1}, tmp_path)
    shutil.rmtree(tmp_path / "learners")
    assert measure(study | {"epsilon": 0.01}, tmp_path).results["t_ret"].item() > 100


def test_a_search_chooses_the_best_final_policy(measure, tmp_path):
    study = STUDY | {"tasks": STUDY["tasks"][1:], "agents": {"it": own("KeepsItsArm", switches=[False, True])}}
    run = measure(study | {"tau": 10, "steps": 20, "checkpoints": 1}, tmp_path)
    assert run.results[["settings", "reward_rate"]].to_numpy().tolist() == [['{"switches": true}', 1]]


def test_an_edit_to_a_learner_is_a_new_trial(measure, tmp_path):
    (tmp_path / "study.yaml").write_text(
        json.dumps(STUDY | {"agents": {"it": {"algorithm": "python:edited:Agent"}}, "tau": 5, "steps": 20})
    )
    rates = []
    for arm in (0, 1):
        (tmp_path / "edited.py").write_text(
            "from tests.kinds.learner.things import KeepsItsArm\n"
            f"class Agent(KeepsItsArm):\n    def policy(self):\n        return lambda observation: {arm}\n"
        )
        rates.append(measure(tmp_path / "study.yaml", tmp_path / "run").tables["checkpoints"]["reward_rate"].iloc[-1])
    assert rates == [0, 1]


def test_a_moved_run_points_to_its_own_policies(measure, tmp_path):
    measure(STUDY | {"tau": 5, "steps": 20}, tmp_path / "run")
    policy = load(shutil.move(tmp_path / "run", tmp_path / "moved")).results["policy"].item()
    assert policy == f"pickle:{next(tmp_path.glob('moved/learners/*/policy/policy.pkl'))}"


def test_tune_shows_a_curve_for_each_cell_and_seed(measure_on_ray, measure, tmp_path):
    agents = {"it": own("Practises"), "doomed": own("Practises", blows_up_at=30)}
    study = DIALS | {"agents": agents, "tau": 10, "steps": 60, "checkpoints": 3, "seeds": 2}
    run = measure_on_ray(study, tmp_path / "run")
    assert_same_results(run.path, measure(study, tmp_path / "here").path)
    analysis = ExperimentAnalysis(f"{run.path}/tune")
    last = analysis.dataframe().sort_values("config/cell")
    assert last[["config/agent", "config/repeat", "diverged"]].to_numpy().tolist() == [
        [agent, repeat, agent == "doomed"] for agent in agents for repeat in (0, 1)
    ]
    curve = analysis.trial_dataframes[last["trial_id"].iloc[0]]
    stored = run.tables["checkpoints"].query("cell == 0 and repeat == 0").groupby("step")["reward_rate"].mean()
    assert dict(zip(curve["timesteps_total"], curve["reward_rate"], strict=True)) == pytest.approx(stored.to_dict())
    events = EventAccumulator(f"{run.path}/tune/cell_0000").Reload().Scalars("ray/tune/reward_rate")
    assert [event.value for event in events] == pytest.approx(stored.tolist())
    assert [event.step for event in events] == [1, 20, 40, 60], "Tune takes step 0 for none, and counts reports"


def test_a_learners_own_error_ends_the_study_with_its_traceback(measure_on_ray, tmp_path):
    with pytest.raises(RunError, match=r"(?s)The agent it, .*things.py.*KeyError: 'worn out'"):
        measure_on_ray(STUDY | {"agents": {"it": own("WearsOut")}, "tau": 5, "steps": 20}, tmp_path)
