import random

import gymnasium as gym
import numpy as np
import pytest

from pmt_ray import InputError
from pmt_ray.rollout.probe import Probe, probe_here
from tests import rule_breakers
from tests.conftest import agent_for, first_is_quick
from tests.rule_breakers import study_of, warnings_of

FAMILIES = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text")
STOCK = sorted(key for key, spec in gym.registry.items() if str(spec.entry_point).startswith(FAMILIES))


def probed(player, steps=256, resets=True):
    return probe_here(Probe(player.fingerprint, steps, resets), "it", player)


def faults_of(name, policy="random", **options):
    player = agent_for(policy, f"tests.rule_breakers:{name}-v0")
    return [(fault.is_fatal, fault.text) for fault in probed(player, 64, **options).faults]


@pytest.mark.parametrize(
    ("name", "cause"),
    first_is_quick(
        [
            ("OwnGenerator", "ignores its seed: OwnGenerator.rng starts in the same state"),
            ("GeneratorInAPart", "ignores its seed: GeneratorInAPart.market.rng"),
            ("FixedStarts", "ignores its seed: FixedStarts.rng"),
            ("FixesTheGlobalSeed", "ignores its seed: numpy.random"),
            ("WearsOut", "keeps state across resets (WearsOut.age), so its visits depend on each other"),
            ("KeepsItsPlace", "keeps state across resets (KeepsItsPlace.place)"),
            ("NeverResets", "keeps state across resets (NeverResets.place)"),
            ("Normalised", "keeps state across resets (NormalizeReward."),
            ("SharesAClock", "plays differently beside another instance"),
            ("DrawnWhenMade", "differs from one instance to the next"),
        ]
    ),
)
def test_visits_that_are_copies_or_depend_on_each_other_are_refused_before_any_rollout(name, cause, measure, tmp_path):
    with pytest.raises(InputError) as refusal:
        measure(study_of(name), tmp_path)
    assert str(refusal.value).startswith(f"The task tests.rule_breakers:{name}-v0, under the policy random, {cause}")
    assert not (tmp_path / "blocks").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    first_is_quick(
        [
            ("IgnoresItsSeed", "plays differently twice from one seed"),
            ("FixesItsSeed", "FixesItsSeed.np_random starts in the same state"),
            ("SeededOnce", "a generator that not every reset seeds"),
            ("GlobalGenerator", "draws from numpy.random"),
            ("ModuleGenerator", "draws from tests.rule_breakers.MODULE_RNG"),
            ("ReplacesTheModulesGenerator", "draws from tests.rule_breakers.MODULE_RNG"),
            ("GeneratorOfAHelper", "draws from tests.synthetic_noise.RNG"),
            ("FixedLaterEpisodes", "FixedLaterEpisodes.rng starts in the same state"),
            ("OnlyAFixedStart", "OnlyAFixedStart.np_random starts in the same state"),
            ("ShufflesInPlace", "shuffles ShufflesInPlace.deck from its last order"),
            ("RemembersAnAction", "(RemembersAnAction.previous), which shows only in a visit's first steps"),
            ("ShowsItsAge", "keeps state across resets (ShowsItsAge.total)"),
        ]
    ),
)
def test_a_lesser_fault_is_named_and_the_study_goes_on(name, cause):
    ((is_fatal, text),) = faults_of(name)
    assert not is_fatal
    assert cause in text


def test_plays_that_agree_by_chance_do_not_pass_for_state_or_for_honesty():
    for _ in range(10):
        assert [(is_fatal, text[:23]) for is_fatal, text in faults_of("CoinForAGoal")] == [
            (False, "plays differently twice")
        ]


def test_a_study_may_ask_for_a_warning_in_place_of_a_refusal(measure, tmp_path):
    (warning,) = warnings_of(measure(study_of("OwnGenerator", probe="warn"), tmp_path))
    assert "ignores its seed" in warning


def test_a_policy_that_samples_its_space_resumes(measure, tmp_path):
    study = study_of("PaysForOnes", policy="python:tests.rule_breakers:PolicyThatSamplesItsSpace")
    assert [measure(study, tmp_path).manifest["steps_rolled_out"] for _ in range(2)] == [3200, 0]


@pytest.mark.slow
def test_a_policy_is_probed_with_its_task():
    ((is_fatal, text),) = faults_of("PaysForOnes", "python:tests.rule_breakers:PolicyThatCounts")
    assert is_fatal
    assert "(PolicyThatCounts.calls)" in text
    ((is_fatal, text),) = faults_of("PaysForOnes", "python:tests.rule_breakers:PolicyWithAGenerator")
    assert not is_fatal
    assert "draws from PolicyWithAGenerator.rng" in text
    ((is_fatal, text),) = faults_of("PaysForOnes", "python:tests.rule_breakers:policy_with_an_enclosed_generator")
    assert not is_fatal
    assert "Enclosed.act.rng" in text


def test_state_may_last_under_resume_but_streams_may_not_be_copies():
    assert faults_of("KeepsItsPlace", resets=False) == faults_of("WearsOut", resets=False) == []
    assert [is_fatal for is_fatal, _ in faults_of("OwnGenerator", resets=False)] == [True]


def test_each_resumed_stream_is_the_life_of_a_new_instance(measure, tmp_path):
    run = measure(study_of("WearsOut", method="direct", on_return="resume", horizon=10, seeds=4), tmp_path)
    assert run.results["reward_rate"].tolist() == pytest.approx([2 - 1000 / 2000] * 4, abs=0.08)


@pytest.mark.parametrize("name", first_is_quick(["GlobalGenerator", "ModuleGenerator", "SeededOnce"]))
def test_independent_visits_give_the_right_answer_with_a_warning(name, measure, tmp_path):
    run = measure(study_of(name, pool=256), tmp_path)
    # The mean last exit of a Brownian average from ±ε is 2G·σ²/ε², where G is Catalan's constant.
    assert run.results.at[0, "t_ret"] == pytest.approx(183, rel=0.25)
    assert ["will not repeat" in warning for warning in warnings_of(run)] == [True]


def test_rollouts_in_the_callers_process_leave_its_generators_as_they_were(measure, tmp_path):
    random.seed(5)
    np.random.seed(5)
    state = rule_breakers.MODULE_RNG.bit_generator.state
    measure(study_of("ModuleGenerator"), tmp_path)
    assert rule_breakers.MODULE_RNG.bit_generator.state == state
    assert (random.random(), np.random.random()) == (random.Random(5).random(), np.random.RandomState(5).random())


@pytest.mark.parametrize(
    "name", ["Honest", "FixedMaze", "CountsItsSteps", "SeedsItsOwn", "Level", "MakesItsDataLate", "NeverDraws"]
)
def test_an_honest_environment_raises_no_alarm(name):
    assert faults_of(name) == []


@pytest.mark.parametrize("env", first_is_quick([*STOCK, "pmt/Cube-v0"]))
def test_no_false_alarm_on_classic_control_or_toy_text(env):
    assert probed(agent_for("random", f"pmt_ray.envs:{env}")).faults == ()


@pytest.mark.slow
def test_no_false_alarm_on_the_bundled_agents():
    from pmt_ray.policies.sources import BUNDLED_DIR

    for file in BUNDLED_DIR.iterdir():
        assert probed(agent_for("bundled", file.stem)).faults == (), file.stem


@pytest.mark.slow
def test_no_false_alarm_on_the_zoo(zoo_dir):
    folders = sorted(file.parent for file in zoo_dir.glob("*/*/*.zip"))
    assert folders
    for folder in folders:
        env = folder.name.partition("-")[0]
        assert probed(agent_for(f"zoo:{folder.parent.name}", env, zoo_dir)).faults == (), folder
