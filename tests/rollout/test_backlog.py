"""The order and the division of work, on a simulated clock."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from pmt_ray.rollout.backlog import Backlog
from pmt_ray.rollout.jobs import Rollouts, plan_jobs
from pmt_ray.rollout.layout import Stream
from pmt_ray.rollout.paces import Effort, Pace


def blocks_of(player, visits, tau=1000, repeats=1, resumes=False, is_geometric=False):
    streams = [Stream(player, player, 0, 0, repeat, "pool", tau, resumes, is_geometric) for repeat in range(repeats)]
    return [block for stream in streams for block in stream.blocks(visits)]


def lengths_of(errand):
    if errand.portions:
        return np.empty(0, int)
    lengths = np.concatenate([job.lengths() for job in errand.jobs])
    return lengths[list(errand.lanes)] if errand.lanes else lengths


@dataclass
class Simulation:
    blocks: list
    step_seconds: dict
    workers: int
    probed: dict = field(default_factory=dict)  # where a probe was wrong
    divides: bool = True

    def __post_init__(self):
        self.now, self.errands, self.forecasts, self.changes = 0.0, [], [], 0
        paces = {key: Pace(0, value, self.divides) for key, value in (self.step_seconds | self.probed).items()}
        self.jobs = plan_jobs(self.blocks)
        self.work = sum(job.steps * self.step_seconds[job.player] for job in self.jobs)
        backlog = Backlog(Rollouts(None, self.jobs, [], {}, paces), lambda: self.now)
        idle, running = [None] * self.workers, []
        while not backlog.is_done:
            self.forecasts.append(self.now + (left := backlog.seconds_left(self.workers)))
            while idle and (errand := backlog.take(idle[-1], left, 1)):
                held, lengths = idle.pop(), lengths_of(errand)
                self.changes += errand.player not in (None, held)
                seconds = lengths.sum() * self.step_seconds[errand.jobs[0].player]
                effort = Effort(len(lengths), lengths.sum(), seconds)
                heapq.heappush(running, (self.now + seconds, len(self.errands), effort, errand.player or held))
                self.errands.append(errand)
            self.now, number, effort, held = heapq.heappop(running)
            errand = self.errands[number]
            backlog.finish(errand, effort, b"visits" if errand.lanes and not errand.jobs[0].resumes else None)
            idle.append(held)

    @property
    def efficiency(self):
        return self.work / self.workers / self.now


FIVE = {"a": 2e-3, "b": 3e-3, "c": 5e-3, "d": 8e-3, "e": 12e-3}


def pools(visits, **keys):
    return [block for player in FIVE for block in blocks_of(player, visits, **keys)]


def test_five_blocks_give_each_of_eighty_workers_a_visit():
    run = Simulation(pools(16), dict.fromkeys(FIVE, 0.01), 80)
    assert Counter(len(lengths_of(errand)) for errand in run.errands) == {1: 80, 0: 5}
    assert run.now == pytest.approx(10)


@pytest.mark.parametrize("is_geometric", [False, True])
@pytest.mark.parametrize("workers", [2, 7, 64])
def test_every_visit_is_rolled_out_once_and_the_workers_finish_together(workers, is_geometric):
    run = Simulation(pools(40, repeats=3, is_geometric=is_geometric), FIVE, workers)
    done = Counter(
        (job, lane)
        for errand in run.errands
        for job in errand.jobs * (not errand.portions)
        for lane in errand.lanes or range(len(job.lengths()))
    )
    assert done == {(job, lane): 1 for job in run.jobs for lane in range(len(job.lengths()))}
    longest = max(job.lengths().max() * FIVE[job.player] for job in run.jobs)
    assert max(run.work / workers, longest) / run.now > 0.93


def test_probes_that_are_wrong_by_a_factor_of_three_cost_little():
    run = Simulation(pools(160, repeats=3), FIVE, 64, probed={"a": 6e-3, "d": 3e-3, "e": 20e-3})
    assert run.efficiency > 0.9
    assert run.forecasts[len(run.forecasts) // 2] == pytest.approx(run.now, rel=0.1)


@pytest.mark.parametrize(("workers", "divides"), [(1, True), (64, False)])
def test_nothing_is_divided_for_one_worker_or_if_its_bits_would_change(workers, divides):
    assert {errand.lanes for errand in Simulation(pools(40), FIVE, workers, divides=divides).errands} == {None}


def test_plenty_of_work_stays_whole_and_a_worker_keeps_its_player():
    run = Simulation(pools(1600), FIVE, 8)
    assert sum(lengths_of(errand).sum() for errand in run.errands if errand.lanes) < 0.03 * 5 * 1_600_000
    assert run.changes < 0.1 * len(run.jobs)
    assert run.efficiency > 0.99


def test_the_longest_work_starts_first_and_sets_the_time_left():
    # It has the fewest jobs and the fewest steps, but each takes longest.
    blocks = blocks_of("slow", 10, resumes=True) + blocks_of("fast", 16, repeats=200)
    run = Simulation(blocks, {"slow": 0.1, "fast": 1e-3}, 8)
    assert run.errands[0].player == "slow"
    assert [run.now, *run.forecasts] == pytest.approx([1000] * (1 + len(run.forecasts)))


def test_resumed_streams_part_when_there_are_workers_for_them():
    assert Simulation(blocks_of("a", 50, repeats=6, resumes=True), FIVE, 6).now == pytest.approx(100)


def test_the_time_left_counts_the_round_that_few_workers_will_share():
    run = Simulation(pools(16), dict.fromkeys(FIVE, 0.01), 64)
    assert (run.now, run.forecasts[1]) == pytest.approx((20, 20))


def test_short_jobs_travel_together():
    run = Simulation(blocks_of("a", 16_000), {"a": 1e-6}, 2)
    assert max(lengths_of(errand).sum() for errand in run.errands) == 62 * 16_000  # a second's worth
    assert len(run.errands) < 40


def test_jobs_that_failed_together_are_tried_alone():
    backlog = Backlog(Rollouts(None, plan_jobs(blocks_of("a", 160)), [], {}, {"a": Pace(0, 1e-6)}))
    backlog.finish(backlog.take(None, 100, 1), Effort(16, 16_000, 0.016), None)
    assert len((together := backlog.take("a", 100, 1)).jobs) == 9
    assert backlog.put_back(together, is_to_blame=True) == 1
    assert (len((alone := backlog.take("a", 100, 1)).jobs), alone.is_retry) == (1, True)
    assert backlog.put_back(alone, is_to_blame=False) == 1
    assert backlog.put_back(backlog.take("a", 100, 1), is_to_blame=True) == 2


@pytest.mark.parametrize("is_geometric", [False, True])
def test_a_divided_job_is_finished_before_another_is_begun(is_geometric):
    jobs = plan_jobs(blocks_of("a", 800, is_geometric=is_geometric))
    backlog, order = Backlog(Rollouts(None, jobs, [], {}, {"a": Pace(0, 1e-3, True)})), []
    for _ in range(30):
        backlog.finish(errand := backlog.take("a", 12 + 8 * is_geometric, 1), Effort(), b"visits" * bool(errand.lanes))
        order.append(errand)
    assert sum(bool(errand.portions) for errand in order) >= 5
