import gymnasium as gym
import pandas as pd
import pytest

from pmt_ray import InputError
from pmt_ray.errors import RunError
from tests.toy_envs import Payout, payout

SMALL = {"policy": "random", "tau": 10, "horizon": 40, "seeds": 1}


def test_one_worker_and_two_give_identical_results(run_study, tmp_path):
    study = {"tasks": ["Hopper", "HalfCheetah"], "tau": 25, "horizon": 16, "seeds": 2, "on_return": ["reset", "resume"]}
    one, two = (run_study(study, tmp_path / str(workers), workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.results, two.results, check_exact=True)
    pd.testing.assert_frame_equal(one.tasks, two.tasks, check_exact=True)
    assert one.results["t_ret"].nunique() == 4


def test_more_workers_than_cpus_finish_and_have_one_thread_each(run_study, tmp_path):
    run = run_study(SMALL | {"tasks": ["tests.toy_envs:CountsThreads-v0"], "seeds": 3}, tmp_path, workers=5)
    assert run.results["reward_rate"].tolist() == [1, 1, 1]


def test_an_environment_known_only_to_the_driver_works(run_study, tmp_path, monkeypatch):
    class Local(Payout):
        def __init__(self):
            super().__init__(mean=7)

    monkeypatch.setitem(gym.registry, "Local-v0", gym.envs.registration.EnvSpec("Local-v0", Local))
    assert run_study(SMALL | {"tasks": ["Local-v0"]}, tmp_path).results["reward_rate"].item() == 7


@pytest.mark.parametrize("reward", [float("nan"), float("-inf")])
def test_a_reward_that_is_not_finite_stops_the_run_and_names_the_task(run_study, tmp_path, reward):
    with pytest.raises(InputError, match=f"^The task broken gave the reward {reward} "):
        run_study(SMALL | {"tasks": [payout(), payout("broken", mean=reward)]}, tmp_path)
    assert not (tmp_path / "results.parquet").exists()


def test_an_environments_own_error_is_shown(run_study, tmp_path):
    with pytest.raises(RunError, match=r"(?s)Raises-v0 raised.*toy_envs\.py.*the gearbox seized"):
        run_study(SMALL | {"tasks": ["tests.toy_envs:Raises-v0"]}, tmp_path)


def test_a_block_that_fails_once_is_tried_again(run_study, tmp_path):
    task = {"env": "tests.toy_envs:Stumbles-v0", "kwargs": {"marker": str(tmp_path / "stumbled"), "mean": 3}}
    assert run_study(SMALL | {"tasks": [task]}, tmp_path / "run").results["reward_rate"].item() == 3
    assert (tmp_path / "stumbled").exists()


def test_a_lost_worker_is_replaced(run_study, tmp_path):
    task = {"env": "tests.toy_envs:Crashes-v0", "kwargs": {"marker": str(tmp_path / "crashed"), "noise": 1}}
    disturbed = run_study(SMALL | {"tasks": [task]}, tmp_path / "disturbed", workers=1)
    assert (tmp_path / "crashed").exists()
    pd.testing.assert_frame_equal(disturbed.results, run_study(SMALL | {"tasks": [task]}, tmp_path / "calm").results)


def test_a_block_that_keeps_killing_workers_stops_the_run(run_study, tmp_path):
    with pytest.raises(RunError, match=r"died 3 times on a block of .*Crashes-v0"):
        run_study(SMALL | {"tasks": ["tests.toy_envs:Crashes-v0"], "rate_from": "same"}, tmp_path)
