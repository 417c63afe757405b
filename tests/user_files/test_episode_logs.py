"""Logs that Stable-Baselines3 itself wrote, and other tables of episodes."""

import csv
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from pmt_ray import InputError
from pmt_ray.envs.atari_ids import game_of
from pmt_ray.user_files.monitor import unit_of
from pmt_ray.user_files.traces import open_traces
from tests.user_files.reading import read_traces


class Noted(gym.Wrapper):
    """Pays what is not its length, and has an `info` that needs quotes in a CSV file."""

    def step(self, action):
        observation, _, *ends, _ = self.env.step(action)
        return observation, 1.25 * action - 0.5, *ends, {"won": bool(action), "goal": np.eye(2), "said": 'a, "b"'}


def cartpole():
    return Noted(gym.make("CartPole-v1"))


def play(envs, steps=300):
    """Each environment's finished episodes, added up from its steps, and all of them in the order of their ends."""
    rng, paid = np.random.default_rng(0), [[] for _ in range(envs.num_envs)]
    episodes, merged = [[] for _ in paid], []
    envs.seed(0)
    envs.reset()
    for _ in range(steps):
        _, rewards, dones, _ = envs.step(rng.integers(2, size=envs.num_envs))
        for at, reward in enumerate(rewards.tolist()):
            paid[at].append(reward)
            if dones[at]:
                episodes[at].append((sum(paid[at]), len(paid[at])))
                merged.append(episodes[at][-1])
                paid[at] = []
    envs.close()
    return episodes, merged


def monitored(path, env=cartpole, steps=300, **options):
    return play(DummyVecEnv([lambda: Monitor(env(), str(path), **options)]), steps)[0]


def test_a_folder_has_a_trace_for_each_environment(tmp_path):
    episodes, merged = play(make_vec_env(cartpole, 11, monitor_dir=str(tmp_path)))
    (tmp_path / "progress.csv").write_text("a,b\n1,2\n")
    (tmp_path / "._0.monitor.csv").write_bytes(b"\0\5\26\7")
    with open_traces(tmp_path) as opened:
        assert (opened.unit, len(opened.notes)) == ("step", 2)
    traces, notes = read_traces(str(tmp_path))
    assert traces == episodes
    assert "returns are column 'r'" in notes
    assert "cannot show what happens within an episode" in notes

    traces, notes = read_traces(frame := load_results(str(tmp_path)))
    assert sorted(traces[0]) == sorted(merged)
    assert traces == [list(zip(frame["r"], frame["l"], strict=True))]
    assert "load_results has merged several environments" in notes
    assert "On Atari, Monitor's lengths are usually frames" in notes
    with pytest.raises(InputError, match="given twice"):
        read_traces([tmp_path, tmp_path / "3.monitor.csv"])


def test_vec_monitor_writes_one_trace(tmp_path):
    _, merged = play(VecMonitor(DummyVecEnv([cartpole] * 3), str(tmp_path), info_keywords=("won", "goal", "said")))
    traces, notes = read_traces(tmp_path)
    assert traces == [merged]
    assert "VecMonitor" in notes


@pytest.mark.slow
@pytest.mark.parametrize("keywords", [(), ("won", "said")])
def test_a_log_that_is_being_written_never_gives_a_wrong_episode(tmp_path, keywords):
    (episodes,) = monitored(path := tmp_path / "monitor.csv", steps=100, info_keywords=keywords)
    whole = path.read_bytes()
    for size in range(whole.index(b"\r\n") + 2, len(whole) + 1):
        path.write_bytes(whole[:size])
        try:
            (trace,), notes = read_traces(path)
        except InputError as error:
            trace, notes = [], str(error)
        assert trace == episodes[: len(trace)]
        assert trace or "no episode has finished yet" in notes
        assert len(trace) >= whole[:size].count(b"\r\n") - 1
    assert len(trace) == len(episodes) > 2
    path.write_bytes(whole + b"12.5,1")
    assert "last line is cut short" in read_traces(path)[1]


def test_logs_with_no_header_or_no_episode(tmp_path):
    episodes = monitored(tmp_path / "0", override_existing=False)
    monitored(tmp_path / "1", steps=2)
    monitored(tmp_path / "2", steps=2, override_existing=False)
    traces, notes = read_traces(tmp_path)
    assert traces == episodes
    assert f"no finished episode was left out. That is in {tmp_path / '1.monitor.csv'}, and likewise in 1" in notes


def test_logs_of_other_runs_are_not_mixed_in_silence(tmp_path):
    monitored(tmp_path / "run/0")
    with pytest.raises(InputError, match=r"holds no \*monitor.csv file. Name a folder that does, such as .*run"):
        read_traces(tmp_path)
    monitored(tmp_path / "run/1")
    assert "0.monitor.csv ended before" in read_traces(tmp_path / "run")[1]
    monitored(tmp_path / "run/2", lambda: gym.make("Acrobot-v1"), steps=2)
    with pytest.raises(InputError, match=r"is of CartPole-v1 and .*2.monitor.csv is of Acrobot-v1"):
        read_traces(tmp_path / "run")
    monitored(tmp_path / "run/eval")
    with pytest.raises(InputError, match="of training and of evaluation"):
        read_traces(tmp_path / "run")
    assert "is of evaluation" in read_traces([tmp_path / "run/0.monitor.csv", tmp_path / "run/eval.monitor.csv"])[1]


def test_a_resumed_log_says_so(tmp_path):
    episodes = monitored(tmp_path)[0] + monitored(tmp_path, override_existing=False)[0]
    traces, notes = read_traces(tmp_path)
    assert traces == [episodes]
    assert "the time goes back at line" in notes


@pytest.mark.slow
def test_atari_lengths_are_frames(tmp_path):
    envs, steps = make_atari_env("SpaceInvadersNoFrameskip-v4", seed=0, monitor_dir=str(tmp_path)), 0
    envs.reset()
    clipped, infos = 0, [{}]
    while "episode" not in infos[0]:
        _, rewards, _, infos = envs.step([1])
        steps, clipped = steps + 1, clipped + rewards[0]
    with open_traces(tmp_path) as opened:
        assert opened.unit == "frame"
        assert len(opened.traces[0]) == pytest.approx(4 * steps, rel=0.05)
        assert opened.traces[0].returns[0] > clipped


def test_only_ids_that_skip_no_frames_count_frames():
    for spec in gym.registry.values():
        is_by_frame = bool(game_of(spec)) and spec.kwargs["frameskip"] == 1
        assert (unit_of(spec.id, []) == "frame") == is_by_frame


LOG = '#{"t_start": 1614621948.86, "env_id": "PongNoFrameskip-v4"}\nr,l,t\r\n-21.0,3056,9.5\r\n20.5,719,16.25\r\n'


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_log_that_a_spreadsheet_saved_again(tmp_path, separator, quoting):
    first, *rows = csv.reader(LOG.splitlines())
    rows = [[cell.replace(".", ",") if separator == ";" else cell for cell in row] for row in rows]
    with (tmp_path / "log.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([[*first, ""], *rows])
    traces, notes = read_traces(tmp_path / "log.csv")
    assert traces == [[(-21, 3056), (20.5, 719)]]
    assert "The results are in frames" in notes


SIZES = np.random.default_rng(0).integers(10, 200, 40)
ROWS = np.arange(len(SIZES))
PAIRS = [list(zip((SIZES / 4).tolist(), SIZES.tolist(), strict=True))]


def table(**columns):
    return pd.DataFrame({"score": SIZES / 4, "steps": SIZES} | columns)


@pytest.fixture(params=["frame", "csv", "parquet"])
def read(request, tmp_path):
    def read(frame, column="score", lengths="steps"):
        if request.param != "frame":
            getattr(frame, f"to_{request.param}")(path := tmp_path / f"log.{request.param}")
        return read_traces(frame if request.param == "frame" else path, column, lengths, flags=True)

    return read


def test_any_table_with_returns_and_lengths(read):
    traces, notes = read(table(episode=ROWS + 1, seed=ROWS * 7, env="Hopper", global_step=SIZES.cumsum()))
    assert (traces, "Mind" in notes) == (PAIRS, False)
    assert read(table(), None, "Steps")[0] == PAIRS
    assert read(table(t=ROWS / 3).set_axis(["r", "l", "t"], axis=1), None, None)[0] == PAIRS


def test_two_columns_with_no_header(tmp_path):
    (tmp_path / "log.csv").write_text("20,10\n7,31\n")
    assert read_traces(tmp_path / "log.csv", "1", "2")[0] == [[(20, 10), (7, 31)]]
    assert read_traces(tmp_path / "log.csv", "2", "1")[0] == [[(10, 20), (31, 7)]]


@pytest.mark.parametrize(
    ("frame", "column", "lengths", "message"),
    [
        (table(), "score", None, "give the episodes' lengths with --lengths"),
        (table(), "score", "length", "no one column is 'length'. Give --lengths with one of"),
        (table(cost=1), None, "steps", "Give --column with one of"),
        (table(), "steps", "steps", "cannot be both"),
        (table(steps=SIZES * (ROWS != 3)), "score", "steps", "(line 5|row 3 .*) has the length 0"),
        (table(steps=SIZES + 0.5), "score", "steps", "whole number of steps"),
        (table(steps="many"), "score", "steps", "'many'|holds .*string"),
        (table(score=np.where(ROWS == 3, np.nan, 1)), "score", "steps", "(line 5|row 3) .* empty"),
        (table(steps=SIZES.cumsum()), "score", "steps", "'steps' counts up"),
        (table(steps=ROWS % 12 + 1), "score", "steps", "'steps' counts up"),
        (table(episode=ROWS // 10), "score", "steps", "the rows are steps"),
        (table(seed=ROWS // 20), "score", "steps", "of several runs"),
        (table(ep_rew_mean=1), "ep_rew_mean", "steps", "is an average"),
        (table(ep_len_mean=500), "score", "ep_len_mean", "is an average"),
    ],
)
def test_tables_that_are_not_of_episodes(read, frame, column, lengths, message):
    with pytest.raises(InputError, match=message):
        read(frame, column, lengths)


@pytest.mark.parametrize(
    ("frame", "doubt"),
    [
        (table(episode=ROWS * 10), "episodes may be missing"),
        (table(episode=ROWS % 20), "of several runs"),
        (table(env=np.array(["a", "b"])[ROWS % 2]), "of several environments"),
        (table(worker=ROWS % 4), "of several environments"),
    ],
)
def test_what_is_only_suggested_is_said(read, frame, doubt):
    traces, notes = read(frame)
    assert traces == PAIRS
    assert doubt in notes


@pytest.mark.skipif("PMT_LOGS_DIR" not in os.environ, reason="PMT_LOGS_DIR does not name the zoo's Monitor logs")
@pytest.mark.parametrize(("run", "unit"), [("ppo_breakout", "frame"), ("ppo_cartpole", "step"), ("sac_hopper", "step")])
def test_the_zoos_logs_equal_what_pandas_reads(run, unit):
    folder = Path(os.environ["PMT_LOGS_DIR"], run)
    frames = [pd.read_csv(path, skiprows=1) for path in sorted(folder.glob("*.csv"))]
    assert read_traces(folder)[0] == [list(zip(frame["r"], frame["l"], strict=True)) for frame in frames]
    with open_traces(folder) as opened:
        assert (opened.unit, len(opened.notes)) == (unit, 2 + (unit == "frame"))
