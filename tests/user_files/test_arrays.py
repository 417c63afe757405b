"""Rewards in memory, in DataFrames and in several files."""

import subprocess
import sys
import tracemalloc
from collections import deque

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pmt_ray import InputError, load
from pmt_ray.user_files import rewards as reward_files
from pmt_ray.user_files.traces import open_traces
from tests.conftest import ROOT
from tests.user_files.reading import read_traces
from tests.user_files.test_row_evidence import HONEST, NOT_STEPS, REWARDS

GRID = np.random.default_rng(0).integers(5, size=(30, 4))
ONE, FOUR = GRID[:, 0], GRID.T.tolist()


@pytest.mark.parametrize(
    "rewards",
    [
        *(kind(ONE) for kind in (np.float32, list, tuple, deque, pd.Series, pa.array, np.ma.array)),
        ONE.astype(object),
        pd.Series(ONE, dtype="Float64"),
        ONE[:, None],
        ONE[None],
        [ONE],
        list(ONE[:, None]),
        ONE[:, None].tolist(),
        [np.array(reward) for reward in ONE],
        [0 if reward == 0 else np.array([reward]) for reward in ONE],
    ],
)
def test_one_trace(rewards):
    assert read_traces(rewards) == ([ONE.tolist()], "")


@pytest.mark.parametrize(
    "rewards", [GRID, GRID.T, list(GRID), GRID.tolist(), FOUR, list(GRID[:, :, None]), [GRID], pd.Series(list(GRID))]
)
def test_a_trace_for_each_environment(rewards):
    traces, notes = read_traces(rewards)
    assert traces == FOUR
    assert "4 traces" in notes or "4 items" in notes
    assert "Mind" not in notes


def test_tensors():
    import torch

    tensor = torch.tensor(GRID, dtype=torch.float32, requires_grad=True)
    assert read_traces(tensor)[0] == read_traces(list(tensor))[0] == FOUR
    assert read_traces(list(tensor[:, 0]))[0] == FOUR[:1]
    with pytest.raises(InputError, match="on the CPU"):
        read_traces(tensor.to("meta"))


def test_what_is_on_the_disk_stays_there(tmp_path):
    stored = load(ROOT / "tests/golden/mixing")
    trace = stored.trace(int(np.argmax(stored.results["method"] == "direct")))
    np.save(tmp_path / "r.npy", ONE)
    mapped = np.load(tmp_path / "r.npy", mmap_mode="r")
    with open_traces(trace) as alone, open_traces([trace, mapped]) as both:
        assert alone.traces[0] is both.traces[0] is trace
        assert np.shares_memory(both.traces[1], mapped)


@pytest.mark.parametrize(
    ("rewards", "doubt"),
    [
        (GRID[:4].tolist(), "as many items as values"),
        ([[1.0] * size for size in range(1, 20)], "one environment's episodes"),
        (np.ones((1000, 200)), "200 environments are unusually many"),
        (pd.Series(ONE, name="r"), "give episode_lengths="),
        (pd.Series(ONE, name="mean_reward"), "a sum or a mean"),
    ],
)
def test_what_is_only_suggested_is_said(rewards, doubt):
    assert doubt in read_traces(rewards)[1]


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ([], "is empty"),
        (np.ones((0, 4)), "is empty"),
        ([ONE, []], "item 1 .* is empty"),
        ([1, np.nan], "rewards: step 1 is nan"),
        ([ONE, [1, 2, np.inf]], r"trace 1 \(from 0\): step 2 is inf"),
        ([1, None], "such as None"),
        (pd.Series([1, None], dtype="Int64"), "step 1 is nan"),
        (np.ma.masked_equal(ONE, 0), "masked"),
        (list(np.ma.masked_equal(GRID, 0)), "masked"),
        (np.array(["1", "2"]), "such as '1'"),
        ([1, "2"], "Give only one kind"),
        (b"12", "type bytes"),
        (ONE * 1j, "complex"),
        ([1, 2j], "complex"),
        (np.zeros(3, [("step", int), ("reward", float)]), "real numbers only"),
        ((reward for reward in ONE), "type generator"),
        ({"reward": ONE}, "type dict"),
        ([{"r": 1}, {"r": 2}], "item 0 .* type dict"),
        ({1, 2}, "type set"),
        (None, "type NoneType"),
        (3.0, r"shape is \(\)"),
        (np.ones((9, 4, 2)), r"shape is \(9, 4, 2\)"),
        (GRID[:4], r"which axis is time.*list\(array.T\)"),
        ([GRID, GRID], "numpy.concatenate"),
        ([1.0, ONE], "both numbers and arrays"),
        (np.column_stack([np.arange(30), ONE]), "a table with a step counter"),
        (pd.Series(ONE, name="episode_return"), "lengths with episode_lengths="),
        ([pd.Series(ONE, pd.Index(np.arange(30) * 5, name="step"))] * 2, "'step' goes from 0 to 5"),
        (pd.DataFrame(GRID), r"to_numpy\(\), or else column="),
        (pd.DataFrame({"a": ONE, "b": ONE}), "Give column= with one of: 'a', 'b'"),
        (pd.DataFrame({"reward": []}), "no rows"),
        (pd.DataFrame({"reward": [1, "x"]}), "holds .*string"),
        (pd.DataFrame({"reward": [1, np.nan]}), "row 1 .* is empty"),
        (pd.DataFrame([[1, 2]], columns=["reward"] * 2), "[Dd]uplicate"),
    ],
)
def test_what_is_not_rewards(rewards, message):
    with pytest.raises(InputError, match=message):
        read_traces(rewards)


@pytest.mark.parametrize("name", HONEST)
def test_a_data_frame_is_read_as_its_file_would_be(name):
    frame = HONEST[name].assign(info=[{"lives": 3}, 1.5] * 24)
    assert read_traces(frame) == ([REWARDS.tolist()], "The rewards are column 'reward'.")


@pytest.mark.parametrize("name", NOT_STEPS)
def test_a_data_frame_is_refused_as_its_file_would_be(name):
    frame, message = NOT_STEPS[name]
    with pytest.raises(InputError, match=message):
        read_traces(frame, frame.columns[-1])


def test_other_tables_are_not_taken_for_arrays():
    assert read_traces(pa.table({"cost": GRID[:, 1], "reward": ONE}))[0] == FOUR[:1]
    assert read_traces(pd.DataFrame(GRID), 2)[0] == FOUR[2:3]
    assert read_traces([pd.DataFrame({"reward": column}) for column in FOUR])[0] == FOUR


def test_returns_with_their_lengths():
    pairs = [list(zip(column, [reward + 1 for reward in column], strict=True)) for column in FOUR]
    traces, notes = read_traces(pd.Series(ONE, name="episode_return"), lengths=ONE + 1.0)
    assert traces == pairs[:1]
    assert notes.startswith("An episode log cannot show what happens within an episode")
    assert read_traces(GRID, lengths=GRID + 1)[0] == pairs
    assert read_traces([[5, 6], [7, 8], [9, 0]], lengths=2)[0] == [[(5, 2), (6, 2)], [(7, 2), (8, 2)], [(9, 2), (0, 2)]]
    assert read_traces([[5, 6], [7]], lengths=[[1, 2], [3]])[0] == [[(5, 1), (6, 2)], [(7, 3)]]
    assert "a running total" in read_traces(ONE, lengths=(ONE + 1).cumsum())[1]


@pytest.mark.parametrize(
    ("returns", "column", "lengths", "message"),
    [
        *(
            ([1, 2], None, [3, bad], f"episode 1 .* has the length {bad}")
            for bad in (0, -1, 2.5, np.nan, np.inf, 10**11)
        ),
        ([1, np.nan], None, [3, 3], "episode 1 .* has the return nan"),
        ([1, 2], None, [3], "2 returns and 1 lengths"),
        ([[1, 2], [3]], None, [3, 3, 3], r"1 trace\(s\) of lengths and 2 of returns"),
        ([[1, 2], [3]], None, [[1, 2], [3, 4]], "trace 1 .* 1 returns and 2 lengths"),
        ([1, 2], None, iter([3, 3]), "episode_lengths: a value of type list_iterator"),
        ([1, 2], None, "l", "Give episode_lengths= an array"),
        ([1, 2], "r", None, "Leave out column="),
        (pd.DataFrame({"r": [1]}), None, [3], "the name of a column"),
    ],
)
def test_returns_and_lengths_that_do_not_go_together(returns, column, lengths, message):
    with pytest.raises(InputError, match=message):
        read_traces(returns, column, lengths)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("array", [GRID, GRID.T.astype(">f4"), GRID.astype("i1")])
def test_a_npy_file_with_a_column_for_each_environment(tmp_path, monkeypatch, array, order):
    monkeypatch.setattr(reward_files, "CHUNK_STEPS", 7)
    np.save(tmp_path / "r.npy", np.array(array, order=order))
    with open_traces(str(tmp_path / "r.npy")) as opened:
        assert [trace[:9].tolist() + trace[9:99].tolist() for trace in opened.traces] == FOUR


def test_memory_does_not_grow_with_such_a_file(tmp_path, monkeypatch):
    def peak(steps):
        np.save(tmp_path / "r.npy", np.ones((steps, 3), np.float32))
        tracemalloc.start()
        with open_traces(tmp_path / "r.npy"):
            highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(6_000_000) < 1.1 * peak(2_000_000)


def test_several_files_share_their_notes(tmp_path):
    paths = [tmp_path / f"{at}.csv" for at in range(4)]
    for at, path in enumerate(paths):
        cells = list(map(str, FOUR[at]))
        path.write_text("\n".join(["reward", *cells[: at + 1], *[""] * (at > 1), *cells[at + 1 :]]))
    assert read_traces(paths) == (
        FOUR,
        "The rewards are column 'reward'. Lines with no reward, from line 5 on, were skipped. "
        f"If they are steps, fill them in. That is in {paths[2]}, and likewise in 1 more.",
    )


def test_files_that_do_not_go_together(tmp_path):
    np.save(good := tmp_path / "a.npy", ONE)
    np.save(bad := tmp_path / "b.npy", [1, np.nan])
    (link := tmp_path / "c.npy").symlink_to(good)
    (episodes := tmp_path / "d.csv").write_text("r,l,t\n1,2,3\n")
    for other, message in (
        (str(good), "a.npy is given twice"),
        (link, "c.npy is the same as .*a.npy"),
        (bad, "b.npy: step 1 is nan"),
        (episodes, "d.csv holds episodes and .*a.npy holds steps"),
        (ONE, "only one kind"),
        (tmp_path / "e.npy", "No such file"),
    ):
        with pytest.raises(InputError, match=message):
            read_traces([good, other])
    with pytest.raises(InputError, match="no named columns"):
        read_traces(good, lengths="l")


@pytest.mark.slow
def test_reading_and_estimating_import_nothing_slow(tmp_path):
    np.save(tmp_path / "r.npy", GRID)
    pd.DataFrame({"reward": ONE}).to_parquet(tmp_path / "r.parquet")
    pd.DataFrame({"r": ONE, "l": ONE + 1, "t": np.arange(30) / 7}).to_csv(tmp_path / "monitor.csv")
    program = """
import sys
from pmt_ray.mixing.quantiles import student_quantile
from pmt_ray.mixing.return_times import return_mixing_times
from pmt_ray.user_files.traces import open_traces
for rewards in ([1, 2], "r.npy", ".", "r.parquet"):
    with open_traces(rewards) as opened:
        return_mixing_times(opened.traces[0][:], student_quantile(3))
    print(*{"ray", "torch", "numba", "scipy", "pandas", "matplotlib", "gymnasium", "pyarrow"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["", "", "pyarrow", "pyarrow"]
