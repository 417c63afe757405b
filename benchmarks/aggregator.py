"""How many steps a second the aggregator takes in from stand-in workers, and its memory as a run goes on."""

import os
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import ray

from benchmarks.side_by_side import Ratios
from pmt_ray.rollout.aggregator import Delivery
from pmt_ray.rollout.aggregator_actor import start_aggregator
from pmt_ray.rollout.cluster import connected
from pmt_ray.rollout.layout import Block, Stream, TracePlan
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store
from pmt_ray.storage import Folder

STEPS = 2 * 10**8
STARTS = 10_000
STAND_INS = 2
STAGES = 4


@ray.remote(num_cpus=0)
class StandIn:
    """It sends the same rewards again and again, each time with the block's own reservoir sample."""

    def __init__(self, aggregator, blocks: list[Block]):
        self.aggregator, self.blocks, rng = aggregator, blocks, np.random.default_rng(0)
        sizes = {block.steps: block for block in blocks}
        steps = {size: Steps(rng.normal(size=size), np.full(size, np.nan)) for size in sizes}
        self.deliveries = {size: Delivery.of(block, steps[size], 0) for size, block in sizes.items()}

    def send(self, stage: int | None) -> None:
        for block in [] if stage is None else np.array_split(self.blocks, STAGES)[stage]:
            delivery = replace(self.deliveries[block.steps], name=block.name, sample=block.sample_starts(STARTS))
            ray.get(self.aggregator.add_block.remote(delivery))


def cpu_seconds_and_megabytes(_: object) -> tuple[float, float]:
    # Not what it has mapped of Ray's object store, whose size is fixed.
    status = Path(f"/proc/{os.getpid()}/status").read_text()
    return time.process_time(), int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1000


def measure(tau: int) -> float:
    """The paper's protocol: five tasks, traces of 1,000 visits, and a trace for ρ beside each trace for starts."""
    traces = [
        TracePlan(tuple(Stream("a", f"Env{n}", 0, 0, seed, role, tau, False) for n in range(5)), "random", 1000, size)
        for seed in range(STEPS // (2000 * tau))
        for role, size in (("starts", STARTS), ("rate", 0))
    ]
    blocks = [block for trace in traces for of_task in trace.blocks() for block in of_task]
    with tempfile.TemporaryDirectory() as folder:
        aggregator = start_aggregator(store := Store(Folder.at(folder)), traces)
        stand_ins = [StandIn.remote(aggregator, blocks[first::STAND_INS]) for first in range(STAND_INS)]
        ray.get([aggregator.adopt_stored_blocks.remote(), *(each.send.remote(None) for each in stand_ins)])
        readings, began = [ray.get(aggregator.__ray_call__.remote(cpu_seconds_and_megabytes))], time.perf_counter()
        for stage in range(STAGES):
            ray.get([each.send.remote(stage) for each in stand_ins])
            readings.append(ray.get(aggregator.__ray_call__.remote(cpu_seconds_and_megabytes)))
        seconds, (cpu, memory) = time.perf_counter() - began, zip(*readings, strict=True)
        assert len(store.trace_names()) == len(traces)
    rates = (STEPS / seconds / 1e6, STEPS / (cpu[-1] - cpu[0]) / 1e6, len(blocks) / seconds)
    print("| {:,} | {:.1f} | {:.1f} | {:.0f} | {} |".format(tau, *rates, ", ".join(f"{size:.0f}" for size in memory)))
    return rates[0]


def main() -> Ratios:
    print("| τ | Million steps a second | For a second of its own CPU | Blocks a second | MB, at each quarter |")
    print("|---" * 5 + "|")
    with connected("local"):
        return [(f"The aggregator ÷ 10⁷ steps a second, τ = {tau:,}", measure(tau) / 10, 1) for tau in (1000, 10_000)]
