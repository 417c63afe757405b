"""Whether the aggregator and the driver keep up with 1,000 workers, and what each block costs them.

The study, its plan, the dispatcher and the aggregator are real. The workers are coroutines in two actors. They sleep
for as long as an errand would take, and send its receipts, but make no steps and store no block.
"""

import asyncio
import itertools
import os
import re
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import ray
from rich.console import Console

from benchmarks.side_by_side import Ratios
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.mixing.runner import rolled_out
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.aggregator import Receipt
from pmt_ray.rollout.cluster import beside_driver, connected
from pmt_ray.rollout.dispatch import Dispatcher
from pmt_ray.rollout.in_this_process import InThisProcess
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.paces import Effort, Pace
from pmt_ray.rollout.served_folder import Server
from pmt_ray.rollout.steps import Steps, Tally
from pmt_ray.rollout.store import Store, block_file
from pmt_ray.rollout.worker import Order, Outcome
from pmt_ray.rollout.worker_pool import WorkerPool
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine
from tests.toy_envs import payout

WORKERS, HOSTS, STEPS_A_SECOND = 1000, 2, 40_000
TARGET = 25e6
# The paper's protocol, for 2·10⁹ steps.
STUDY = {"tasks": [payout(mean=mean) for mean in range(5)], "policy": "random", "tau": 1000, "seeds": 1000}
SOME_STEPS = Steps(np.random.default_rng(0).normal(size=16_000), np.full(16_000, np.nan))


@ray.remote(num_cpus=0, max_concurrency=WORKERS // HOSTS)
class StandIns:
    def __init__(self):
        self.tally = Tally.of(SOME_STEPS, 1000)

    def ready(self) -> str:
        return ray.get_runtime_context().get_node_id()

    async def run(self, order: Order) -> Outcome:
        self.destination = order.destination or self.destination
        jobs, cutoff = order.errand.jobs, order.errand.cutoff
        steps = sum(job.steps for job in jobs)
        await asyncio.sleep(seconds := steps / STEPS_A_SECOND)
        receipts = [Receipt(it.name, self.tally, it.sample_starts(cutoff)) for job in jobs for it in job.blocks]
        effort, to = Effort(steps // 1000, steps, seconds), self.destination
        await to.aggregator.add.remote(to.brief, receipts, order.number, tuple(effort))
        return Outcome(effort)

    def close(self) -> None:
        pass


class PoolOfStandIns(WorkerPool):
    def __init__(self):
        super().__init__(WORKERS, 0)
        hosts = [StandIns.remote() for _ in range(HOSTS)]
        ray.get([host.ready.remote() for host in hosts])
        self._hosts, self._cpus = itertools.cycle(hosts), WORKERS

    def _hire(self):
        return next(self._hosts)

    def _kill(self, worker) -> None:
        pass

    def _count_cpus(self) -> None:
        pass


def cpu_seconds_and_megabytes(actor=None) -> np.ndarray:
    """Of an actor, or of the driver."""
    process = ray.get(actor.__ray_call__.remote(lambda _: os.getpid())) if actor else os.getpid()
    ticks = sum(map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]))
    # Not what it has mapped of Ray's object store, whose size is fixed.
    kilobytes = int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1])
    return np.array([ticks / os.sysconf("SC_CLK_TCK"), kilobytes / 1000])


@dataclass(frozen=True)
class TimedEngine(Engine):
    dispatcher: Dispatcher
    found: dict = field(default_factory=dict)

    def roll_out(self, crew, rollouts: Rollouts) -> None:
        def readings() -> np.ndarray:
            return np.array([cpu_seconds_and_megabytes(self.dispatcher.aggregator), cpu_seconds_and_megabytes()])

        rollouts.paces.update(dict.fromkeys(rollouts.players, Pace(0, 1 / STEPS_A_SECOND)))
        before, began = readings(), time.perf_counter()
        self.dispatcher.roll_out(rollouts, lambda done, seconds_left: None)
        self.found.update(seconds=time.perf_counter() - began, before=before, after=readings())


def served_steps_a_second(folder: Folder) -> float:
    """For a second of the processor time of the actor that writes for nodes that cannot reach the folder."""
    server, content = ray.remote(Server).options(**beside_driver()).remote(folder), block_file(SOME_STEPS)
    before = cpu_seconds_and_megabytes(server)[0]
    for call in range(calls := 600):  # Three blocks are what a MuJoCo worker makes between two calls.
        ray.get(server.call.remote("write_together", {f"served/{call}-{n}": content for n in range(3)}, ()))
    return 3 * calls * 16_000 / (cpu_seconds_and_megabytes(server)[0] - before)


def main() -> Ratios:
    with tempfile.TemporaryDirectory() as place, connected("local"):
        dispatcher, store = Dispatcher({}, WORKERS), Store(Folder.at(place))
        dispatcher.pool, engine = PoolOfStandIns(), TimedEngine(store.folder, Console(quiet=True), dispatcher)
        began = time.process_time()
        plan, steps = rolled_out(plan_study(load_study(STUDY)), store, InThisProcess(), engine)
        assert len(store.trace_names()) == len(plan.traces)
        dispatcher.close()
        served = served_steps_a_second(store.folder)
    seconds, before, after = engine.found.values()
    (of_aggregator, of_driver), planning = (after - before)[:, 0], before[1, 0] - began
    print(f"{steps:,} steps in {len(plan.blocks):,} blocks, offered at {WORKERS * STEPS_A_SECOND:,} a second.")
    print(f"They took {seconds:.0f} s by the clock, which is {steps / seconds:,.0f} a second.")
    print("| Who | CPU-seconds | Million steps for each | MB at the end |\n" + "|---" * 4 + "|")
    print(f"| The aggregator | {of_aggregator:.1f} | {steps / of_aggregator / 1e6:.0f} | {after[0, 1]:.0f} |")
    print(f"| The driver, during the rollouts | {of_driver:.1f} | {steps / of_driver / 1e6:.0f} | {after[1, 1]:.0f} |")
    print(f"| The driver, planning before them | {planning:.1f} | {steps / planning / 1e6:.0f} | |")
    print(f"| The actor that serves a folder | | {served / 1e6:.0f} | |")
    return [
        ("Steps a second by the clock, with 1,000 stand-ins ÷ 25 million", steps / seconds / TARGET, 1),
        ("The aggregator's steps for a CPU-second ÷ 25 million", steps / of_aggregator / TARGET, 1),
        ("The driver's, with its planning ÷ 25 million", steps / (of_driver + planning) / TARGET, 1),
    ]
