import json

import pytest

from pmt_ray import InputError
from pmt_ray.api import plan_study
from pmt_ray.kinds.table import load_study
from tests.conftest import ROOT, pmt_here
from tests.kinds.learner.test_measures import STUDY
from tests.kinds.learner.things import own


def planned(**keys):
    return plan_study(load_study(STUDY | {"tau": 10} | keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agents": ["pop"]}, "agents: pop: 'pop' is not a known algorithm. Did you mean 'sb3:ppo'"),
        ({"agents": {"ppo": {"learning_rat": 1}}}, "agents: ppo: learning_rat: unknown key.*'learning_rate'"),
        ({"agents": {"ppo": {"replay": "reservoir"}}}, "PPO learns on-policy"),
        ({"agents": {"dqn": {"replay": "resevoir"}}}, "Did you mean 'reservoir'"),
        ({"agents": {"dqn": {"replay": "reservoir", "n_steps": 3}}}, "n_steps: a reservoir.*replay: fifo"),
        ({"agents": {"ppo": {"seed": 1}}}, "seed: an agent cannot set this"),
        ({"agents": {"ppo": {"net_arch": [8, 16]}}}, "inside policy_kwargs"),
        ({"agents": {"ppo": {"n_envs": 0}}}, "n_envs: 0 is not allowed"),
        ({"agents": {"ppo": {"learning_rate": len}}}, "write python:MODULE:NAME"),
        ({"agents": {"ppo": {"learning_rate": "python:math:pie"}}}, "no 'pie'. Did you mean 'pi'"),
        ({"agents": ["sac"]}, "agents: sac: sb3:sac could not be made: .*Box"),
        ({"agents": {"it": own("KeepsItsArm", sizes=[8, 8])}}, r"For one list, write \[\[8, 8\]\]"),
        ({"agents": {"it": own("KeepsItsArm", speed=1)}}, "unexpected keyword argument 'speed'"),
        ({"agents": {"it": own("Odd", gives=None)}}, "On the task .*, the policy policy.. gave"),
        ({"agents": {"ppo": {"gamma": 99}}}, "gamma: 99 is not allowed"),
        ({"agents": {"dqn": {"replay_buffer_class": "HerReplayBuffer"}}}, "python:stable_baselines3:HerReplayBuffer"),
        ({"agents": ["ppo"], "tasks": ["Blackjack"]}, "no Tuple of observations. Set observe_task"),
        ({"agents": {"it": own("shapeless")}}, "has no method act. It is made as FACTORY"),
        ({"agents": {"it": own("HoldsALock")}}, "cannot be pickled"),
        ({"agents": {"it": {"algorithm": "python:mine.py"}}}, "write python:MODULE:FACTORY"),
        ({"tasks": ["CartPole", "Acrobot"]}, "tasks: One environment needs one observation space"),
        ({"tasks": [{"env": "CartPole", "policy": "random"}]}, "a learner brings its own policy"),
        ({"tau": "episodes"}, "write episode"),
        ({"tau": "episode", "visit_length": "geometric"}, "Add a number of steps to tau, or remove visit_length"),
        ({"actions": "sampled"}, "own policy"),
        ({"sticky": 0.25}, "settings of Atari games"),
        ({"seeds": 3000, "tau": [1, 2]}, "6,000 trials, and the limit is 5,000"),
        ({"include": [{"agents.it.switches": False}]}, "it has two sets of settings"),
    ],
)
def test_a_slip_is_refused_with_its_fix(keys, message):
    with pytest.raises(InputError, match=message):
        planned(**keys)


def test_a_file_that_forgot_its_kind_is_told_which():
    with pytest.raises(InputError, match="Add kind: learner"):
        load_study({"tasks": ["CartPole"], "agents": ["ppo"], "tau": 5})


def test_settings_are_taken_as_people_write_them():
    settings = {"train_freq": [1, "episode"], "buffer_size": 1e3, "tau": 0.5, "gamma": [0.5, 0.9]}
    settings |= {"policy_kwargs": {"net_arch": [8, 8], "activation_fn": "tanh"}}
    settings |= {"learning_rate": "python:tests.kinds.learner.things:falling", "algorithm": "SB3:QR-DQN"}
    (cell,) = planned(agents={"it": settings}).cells
    model = cell.trial(cell.points[1], 0).new_life().learner.model
    assert (type(model).__name__, len(cell.points), model.gamma, model.tau) == ("QRDQN", 2, 0.9, 0.5)
    assert (model.train_freq.unit.value, model.buffer_size, model.lr_schedule(0.5)) == ("episode", 1000, 0.005)
    assert (model.policy.net_arch, model.policy.activation_fn.__name__) == ([8, 8], "Tanh")


def test_the_plan_counts_trials_and_steps(tmp_path):
    printed = pmt_here("plan", ROOT / "studies/learner.yaml", "--set", "agents.ppo.gamma=[0.5, 0.9]", cwd=tmp_path)
    assert "Cells: 10, with 80 trials, making 50 rows" in printed.stdout
    assert "Steps: 3,840,000" in printed.stdout


def test_the_plan_counts_a_shared_baseline_once(tmp_path):
    study = STUDY | {"tau": ["episode", 9], "visit_length": ["fixed", "geometric"], "steps": 100}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    assert (
        "Cells: 4, with 3 trials, making 4 rows of results\nSteps: 300\n"
        in pmt_here("plan", "study.yaml", cwd=tmp_path).stdout
    )
