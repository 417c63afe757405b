import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from pmt_ray import InputError
from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.layout import Stream, TracePlan
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder

TAU = 5000  # so that a block has two row groups
PLAN = TracePlan(
    tuple(Stream("agent", f"Env{n}", 0, 0, 0, "starts", TAU, False) for n in range(3)), "curricular", 70, 2000
)
BLOCKS = [block for blocks in PLAN.blocks() for block in blocks]


def numbered_steps(block):
    """Each reward spells out its task and its place in that task's stream."""
    rewards = 1e6 * PLAN.streams.index(block.stream) + block.first_visit * TAU + np.arange(block.steps)
    return Steps(rewards, np.full(block.steps, np.nan))


def aggregate(path, blocks):
    store = Store(Folder.at(path))
    aggregator = Aggregator(store, [PLAN])
    aggregator.adopt_stored_blocks()
    outbox = Outbox(store, aggregator.add)
    for block in blocks:
        outbox.put(block, numbered_steps(block), PLAN.cutoff)
    outbox.flush()
    return store


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return aggregate(tmp_path_factory.mktemp("store"), BLOCKS).read_trace(PLAN.name)


@pytest.fixture(scope="module")
def expected():
    seen, visits = [0, 0, 0], []
    for task in PLAN.schedule():
        visits.append(1e6 * task + seen[task] * TAU + np.arange(TAU))
        seen[task] += 1
    return np.concatenate(visits)


def test_a_trace_is_its_visits_in_schedule_order(trace, expected):
    np.testing.assert_array_equal(np.asarray(trace), expected)
    assert (trace[0], trace[-1]) == (expected[0], expected[-1])
    assert sum(tally.reward for tally in trace.tallies) == expected.sum()


@given(index=st.slices(70 * TAU))
def test_a_trace_slices_like_an_array(trace, expected, index):
    np.testing.assert_array_equal(trace[index], expected[index])


def test_starts_are_distinct_and_uniform_over_the_trace(trace):
    assert len(set(trace.starts)) == 2000
    assert kstest(trace.starts / len(trace), "uniform").pvalue > 0.01
    assert kstest(trace.starts % TAU / TAU, "uniform").pvalue > 0.01


def test_order_repeats_and_a_restart_change_nothing(trace, tmp_path):
    assert aggregate(tmp_path, BLOCKS[1::2]).trace_names() == set()
    again = aggregate(tmp_path, [*BLOCKS[::2][::-1], BLOCKS[0]]).read_trace(PLAN.name)
    assert again.starts.tolist() == trace.starts.tolist()
    assert again.tallies == trace.tallies


def test_a_damaged_block_is_named_and_never_read_as_rewards(tmp_path):
    trace = aggregate(tmp_path, BLOCKS).read_trace(PLAN.name)
    path = tmp_path / "blocks" / f"{BLOCKS[0].name}.parquet"
    content = bytearray(path.read_bytes())
    content[5000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"{BLOCKS[0].name}.*Run the study again"):
        trace[:10]
