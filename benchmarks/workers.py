"""A whole run with one worker and with two, beside the same rollouts in two plain processes."""

import multiprocessing
import tempfile
import time
from functools import cache

import pmt_ray
from benchmarks.side_by_side import Ratios
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.jobs import plan_jobs
from pmt_ray.rollout.lanes import Shard

STUDY = {"tasks": ["HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer"], "tau": 1000, "horizon": 400, "seeds": 3}
PLAN = plan_study(load_study(STUDY))
JOBS = sorted(plan_jobs(PLAN.blocks), key=lambda job: (job.player, -job.steps))


@cache
def shard_of(player: str) -> Shard:
    return Shard(PLAN.players[player][1], player, lambda steps: None)


def roll_out(number: int) -> None:
    list(JOBS[number].roll_out(shard_of(JOBS[number].player)))


def without_ray() -> float:
    began = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(roll_out, range(len(JOBS)), chunksize=1)
    return time.perf_counter() - began


def whole_run(workers: int) -> float:
    """From starting Ray to the finished report."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        pmt_ray.run(STUDY, folder, workers=workers)
        return time.perf_counter() - began


def main() -> Ratios:
    bare, two, one = without_ray(), whole_run(2), whole_run(1)
    print(f"{sum(job.steps for job in JOBS):,} steps. Two plain processes: {bare:.0f} s")
    print(f"Two workers: {two:.0f} s, of which {1 - bare / two:.1%} is overhead")
    print(f"One worker: {one:.0f} s, so two are {one / two:.2f} times as fast")
    return [("Two workers ÷ one", one / two, 1.8), ("A whole run ÷ its rollouts without Ray", bare / two, 0.95)]
