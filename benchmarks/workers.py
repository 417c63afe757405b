"""A five-minute study on two workers, from the command to the report, beside its rollouts in two plain processes."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from benchmarks.side_by_side import Ratios
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.jobs import plan_jobs
from pmt_ray.rollout.lanes import Shard

STUDY = {"tasks": ["HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer"], "tau": 1000, "horizon": 1000, "seeds": 4}
PLAN = plan_study(load_study(STUDY))
JOBS = sorted(plan_jobs(PLAN.blocks), key=lambda job: (job.player, -job.steps))


@cache
def shard_of(player: str) -> Shard:
    return Shard(PLAN.players[player][1], player)


def seconds_of(number: int) -> float:
    began = time.perf_counter()
    list(JOBS[number].roll_out(shard_of(JOBS[number].player)))
    return time.perf_counter() - began


def without_ray(half: int) -> float:
    """Neither process is charged for starting, or for waiting on the other at the end."""
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return sum(pool.map(seconds_of, range(half, len(JOBS), 2), chunksize=1)) / 2


def whole_run() -> float:
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study.yaml")).write_text(json.dumps(STUDY))
        command = [sys.executable, "-m", "pmt_ray", "run", study, "--out", Path(folder, "run"), "--workers", "2"]
        began = time.perf_counter()
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        seconds = time.perf_counter() - began
    print(*(line for line in log.splitlines() if "took" in line), sep="\n")
    return seconds


def main() -> Ratios:
    # Half before and half after, so that a drift in the machine's speed falls on both.
    before, whole, after = without_ray(0), whole_run(), without_ray(1)
    bare = before + after
    print(f"{sum(job.steps for job in JOBS):,} steps. Two plain processes: {before:.1f} + {after:.1f} s")
    print(f"The command: {whole:.1f} s, of which {1 - bare / whole:.1%} is overhead")
    return [("Rollouts without Ray ÷ the whole run", bare / whole, 0.95)]
