"""The estimator's speed against a NumPy scan for each start, and its peak memory over a stored trace."""

import itertools
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.side_by_side import Ratios
from pmt_ray import return_mixing_times
from pmt_ray.kinds.mixing.direct import DirectCell
from pmt_ray.mixing.problem import Problem
from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.layout import Layout, Stream, TracePlan
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder
from tests.twins import scanned_return_time

TAU = 30_000
TASK_RATES = (1.8, 3.6, 4.4, 5.1, 0.4)
STARTS = 10_000
SCANNED_STARTS = 40


def store_trace(store: Store, steps: int, num_starts: int) -> str:
    streams = tuple(
        Stream("synthetic", f"Task{task}", 0, 0, 0, "starts", TAU, False) for task in range(len(TASK_RATES))
    )
    return store_synthetic(store, TracePlan(streams, "random", steps // TAU, num_starts))


def store_synthetic(store: Store, plan: Layout) -> str:
    """Noisy tasks, written as a run would write them."""
    outbox, rng = Outbox(store, Aggregator(store, [plan]).add), np.random.default_rng(0)
    for rate, blocks in zip(TASK_RATES, plan.blocks(), strict=True):
        for block in blocks:
            made = Steps(rng.normal(rate, 1, block.steps), np.full(block.steps, np.nan))
            outbox.put(block, made, plan.cutoff)
            outbox.flush()
    return plan.name


def timed(work: Callable[[], object]) -> tuple[object, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def compare_speed(store: Store, name: str) -> float:
    trace = store.read_trace(name)
    rewards = np.asarray(trace)
    rate = rewards.mean()
    return_mixing_times(rewards[:10], 1.0)  # compiles
    times, in_memory = timed(lambda: return_mixing_times(rewards, 0.1 * rate, trace.starts, rate))
    _, from_disk = timed(lambda: return_mixing_times(trace, 0.1 * rate, trace.starts, rate))

    # Scanning every start would take half an hour. Evenly spaced ones have the same mean history length.
    spacing = STARTS // SCANNED_STARTS
    some = slice(spacing // 2, None, spacing)
    scanned, seconds = timed(lambda: [scanned_return_time(rewards, 0.1 * rate, rate, s) for s in trace.starts[some]])
    assert scanned == times[some].tolist()
    scan = seconds * spacing
    print(f"| H = {len(trace):,}, {STARTS:,} starts | Seconds | Times faster |\n|---|---|---|")
    print(f"| NumPy scan for each start ({SCANNED_STARTS} timed, scaled up) | {scan:,.0f} | 1 |")
    print(f"| pmt-ray, rewards in memory | {in_memory:.2f} | {scan / in_memory:,.0f} |")
    print(f"| pmt-ray, reading the stored trace | {from_disk:.2f} | {scan / from_disk:,.0f} |\n", flush=True)
    return scan / from_disk


def peak_megabytes(store: Store, name: str) -> float:
    """Do what a trial does, and give the whole process's peak resident memory (Linux)."""
    DirectCell([(name, name)], Problem("random", len(TASK_RATES), 0.1), resumes=False).compute(store)
    # Not getrusage, whose peak is inherited from the parent.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def main() -> Ratios:
    with tempfile.TemporaryDirectory() as path:
        store = Store(Folder.at(path))
        ratio = compare_speed(store, store_trace(store, 3 * 10**7, STARTS))
        print("| H | Starts | Peak memory (MB) |\n|---|---|---|")
        for k, steps in itertools.product((STARTS, 0), (3 * 10**7, 3 * 10**8)):
            name = store_trace(store, steps, k)
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                megabytes = fresh.apply(peak_megabytes, (store, name))
            print(f"| {steps:,} | {f'{k:,}' if k else 'all'} | {megabytes:.0f} |", flush=True)
    return [("The estimator on a stored trace ÷ a NumPy scan for each start", ratio, None)]
