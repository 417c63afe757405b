"""Visits that are cut from longer rows: the last miss against a scan, and the pools against literal traces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmt_ray.mixing.faults import SHORT, STEADY, UNSTEADY
from pmt_ray.mixing.last_miss import Tilted
from pmt_ray.mixing.long_visits import LongVisitPool
from pmt_ray.mixing.pieces import Pieces, cut_pieces, peak_table, piece_return_times
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.rewards import CHUNK_STEPS, totals_of
from pmt_ray.mixing.stretches import StreamRewards, stretch_pool, verdicts
from pmt_ray.mixing.variance_split import split_variance
from pmt_ray.mixing.visit_pool import VisitPool
from tests.synthetic_worlds import Episodic, Wandering, World
from tests.twins import scanned_return_time


@given(
    st.sampled_from([2, 6, 30, 64, 200]),
    st.sampled_from([1, 4, 16]),
    st.sampled_from([0.125, 0.25, 1, 4]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_a_trace_of_pieces_gives_what_a_scan_of_its_rewards_gives(row_steps, segment, epsilon, resumes, seed):
    rng = np.random.default_rng(seed)
    rewards = rng.integers(-2, 5, (4, row_steps)).astype(
        float
    )  # Small whole numbers are summed exactly, and tie often.
    pool, lengths = VisitPool.of(rewards.ravel(), row_steps, [1, 3]), rng.geometric(1 / row_steps, 9)
    cut = cut_pieces(rng.integers(2, size=9), lengths, rng.random(9), pool.firsts, pool.counts, row_steps, resumes)
    members, begins, edges = pieces = Pieces(*cut)
    rows = rewards[pool.members[members]]
    whole = np.concatenate([row[at : at + n] for row, at, n in zip(rows, begins, np.diff(edges), strict=True)])
    assert len(whole) == lengths.sum()

    tilted, starts = (
        Tilted(pool.sums, pool.steps, pool.members, np.ones(4), epsilon * 1.0),
        rng.integers(len(whole), size=30),
    )
    times = piece_return_times(tilted, peak_table(tilted, segment), segment, pieces, starts)
    assert times.tolist() == [scanned_return_time(whole, epsilon, 1, start) for start in starts]


@pytest.mark.parametrize(
    ("resumes", "expected"),
    [
        (True, [(0, 0, 3), (2, 0, 2), (0, 3, 1), (1, 0, 4), (0, 0, 2)]),
        (False, [(0, 0, 3), (2, 0, 2), (1, 0, 4), (1, 2, 2), (1, 2, 1)]),
    ],
)
def test_a_resumed_task_goes_on_along_its_row_and_a_long_visit_repeats_its_second_half(resumes, expected):
    visits, pool = (np.array([0, 1, 0]), np.array([3, 2, 7])), (np.array([0, 2]), np.array([2, 1]))
    members, begins, edges = cut_pieces(*visits, np.array([0.1, 0.1, 0.9]), *pool, 4, resumes)
    assert list(zip(members, begins, np.diff(edges), strict=True)) == expected


def test_uneven_totals_run_across_chunks():
    rng = np.random.default_rng(0)
    lengths = np.array([1, CHUNK_STEPS - 1, 5, 2 * CHUNK_STEPS, 1, 7])
    rewards = rng.integers(5, size=lengths.sum()).astype(float)
    assert totals_of(rewards, lengths).tolist() == [part.sum() for part in np.split(rewards, lengths.cumsum()[:-1])]


@pytest.mark.parametrize("tau", [1, 2, 50])
def test_long_visits_give_the_variance_of_a_closed_form(tau):
    """One task pays 1 at the start of a visit, and the other 1 at every step."""
    rows = np.array([np.arange(6 * tau) == 0] * 2 + [np.ones(6 * tau)] * 2, float)
    moments = LongVisitPool.from_pool(VisitPool.of(rows.ravel(), 6 * tau, [2, 2]), tau).moments
    assert moments.rates == pytest.approx([1 / tau, 1])
    # Less ρ for each step, their visits pay 1 − ρL and (1 − ρ)L, and L has the variance τ(τ − 1).
    rate = (1 / tau + 1) / 2
    in_a_cycle = (rate**2 + (1 - rate) ** 2) / 2 * (tau - 1)
    for switching, variance in ("cycle", in_a_cycle), ("random", in_a_cycle + tau * (1 - rate) ** 2):
        assert sum(split_variance(moments, Problem(switching, 2, is_geometric=True))) == pytest.approx(variance, 1e-4)


def judged(*streams, episodes=0, epsilon=0.1):
    pool = stretch_pool([StreamRewards.of(stream, episodes) for stream in streams], 100)
    return pool, verdicts(pool, Problem("random", len(streams)), epsilon)


def test_a_warm_up_is_left_out_and_stretches_say_where_they_lie():
    rng = np.random.default_rng(0)
    streams = [rng.normal(1, 1, 100_000) + 5 * (np.arange(100_000) < 3000), rng.normal(2, 1, 20_000)]
    pool, found = judged(*streams)
    assert found == [(STEADY, 0)] * 2
    assert 3000 <= pool.streams[0].warm_up < 5000
    assert pool.moments.rates == pytest.approx([1, 2], abs=0.03)
    rows = np.concatenate(streams)[pool.offsets[:, None] + np.arange(pool.row_steps)]
    np.testing.assert_allclose(np.diff(pool.sums), rows, atol=1e-9)


def test_a_stream_must_outlast_the_longest_memory_its_warm_up_and_a_dozen_episodes():
    rng = np.random.default_rng(0)
    white, slow = rng.normal(size=16_000), Wandering(1000)(rng, 1, 400_000)[0]
    assert [verdict.state for verdict in judged(slow)[1]] == [STEADY]
    of_white, of_slow = judged(white, slow)[1]
    assert (of_white.steps_wanted > 50_000, of_slow) == (True, (SHORT, 0))
    assert judged(white + (np.arange(16_000) < 4000))[1][0].state == SHORT, "It may be the first of many changes."
    assert judged(white, episodes=6)[1] == [(SHORT, 48_000)]
    assert judged(white + np.linspace(0, 1, 16_000))[1][0].state == UNSTEADY


def test_a_periodic_stream_need_not_grow_unless_its_joints_would_set_the_time():
    gait = np.sin(np.arange(16_000) * 2 * np.pi / 373.137)
    assert judged(gait, epsilon=0.1)[1] == [(STEADY, 0)]
    assert judged(gait, epsilon=1e-5)[1][0].state == SHORT


WORLDS = {
    "resume": World((1, 1.5), Wandering(20), tau=20, epsilon=0.4),
    "geometric": World((1, 2), Wandering(10, start=-3), 10, "cycle", "reset", "geometric", 0.3),
    "both": World((1, 2), Wandering(20), 20, "cycle", "resume", "geometric", 0.4),
    "episodes": World((1, 1.1), Episodic(50), 20, "cycle", epsilon=0.12),
    "walk": World((1, 2, 3, 4), Wandering(20), 10, "walk", epsilon=0.7),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_a_large_pool_agrees_with_literal_traces(name):
    world = WORLDS[name]
    rate, truth, error = world.truth(traces=8, horizon=30_000, rng=np.random.default_rng(0))
    row = world.resampled(0, pool=10**6 // world.tau // (6 if world.on_return == "reset" else 1), budget=10**6)
    assert error < 0.02 * truth
    assert row.reward_rate == pytest.approx(rate, abs=0.02)
    assert row.t_ret == pytest.approx(truth, rel=0.08)


@pytest.mark.slow
def test_noise_in_the_rates_does_not_pass_for_drift_along_a_long_walk():
    """Taken out of the tasks' own variance instead, it would leave a fifth of t_ret."""
    world = World((1,) * 40, Wandering(5), 10, "walk", "reset")
    _, truth, _ = world.truth(traces=4, horizon=10_000, rng=np.random.default_rng(0))
    assert np.median([world.resampled(seed).t_ret for seed in range(7)]) == pytest.approx(truth, rel=0.25)
