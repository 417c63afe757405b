"""Seconds for one resampled cell, from its stored pool to its interval, as τ grows."""

import tempfile
import time

import numpy as np

from benchmarks.estimator import TASK_RATES, store_synthetic
from benchmarks.side_by_side import Ratios, medians_in_turns
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.problem import Problem
from pmt_ray.mixing.visit_pool import USUAL_POOL
from pmt_ray.rollout.layout import PoolPlan, Stream
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder

TAUS = (1000, 3000, 10_000, 30_000)


def one_cell(store: Store, tau: int):
    streams = tuple(Stream("synthetic", f"Task{rate}", 0, 0, 0, "pool", tau, False) for rate in TASK_RATES)
    pool = store_synthetic(store, PoolPlan(streams, (USUAL_POOL,) * len(streams)))

    def measure(repeat: int) -> float:
        began = time.perf_counter()
        found = PoolMeasure(pool, Problem("random", len(streams), 0.05), 0, repeat, None, None).compute(store)
        assert np.isfinite(found["row"]["t_ret_high"])
        return time.perf_counter() - began

    return measure


def main() -> Ratios:
    with tempfile.TemporaryDirectory() as path:
        measures = [one_cell(Store(Folder.at(path)), tau) for tau in TAUS]
        measures[0](0)  # compiles
        seconds = medians_in_turns(measures)
    print("| τ | Seconds | Over the first |\n|---|---|---|")
    for tau, taken in zip(TAUS, seconds, strict=True):
        print(f"| {tau:,} | {taken:.2f} | {taken / seconds[0]:.2f} |")
    return [("Stitching speed at τ = 30,000 ÷ at τ = 1,000", seconds[0] / seconds[-1], None)]
