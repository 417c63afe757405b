"""The one writer of the store. It merges the workers' reservoirs, and tracks reward rates and progress."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.reservoir import Reservoir
from pmt_ray.rollout.layout import Block, Layout, visits_per_block
from pmt_ray.rollout.steps import Steps, Tally
from pmt_ray.rollout.store import Store, Trace, block_file


@dataclass(frozen=True)
class Delivery:
    """A block, ready to be stored. Workers do this part, because they are many and the aggregator is one."""

    name: str
    file: bytes
    tally: Tally
    sample: Reservoir

    @classmethod
    def of(cls, block: Block, steps: Steps, sample_size: int) -> "Delivery":
        return cls(block.name, block_file(steps), block.tally(steps), block.sample_starts(sample_size))


class Aggregator:
    """All that it knows follows from the store, so a lost one is rebuilt by starting another."""

    def __init__(self, store: Store, traces: Sequence[Layout]):
        """`traces` are those that the store lacks. Each is written when its last block is in."""
        self._store, self._lock, self._has_adopted = store, threading.RLock(), False
        self._steps_by_job: dict[int, int] = {}
        self._waiting_for: dict[str, list[tuple[_OpenTrace, int, Block]]] = defaultdict(list)
        for plan in traces:
            trace = _OpenTrace(plan)
            for task, blocks in enumerate(trace.blocks):
                for block in blocks:
                    self._waiting_for[block.name].append((trace, task, block))

    def adopt_stored_blocks(self) -> None:
        """Count in the blocks that an earlier run or aggregator left. Their reservoirs follow from the seed alone."""
        with self._lock:
            if self._has_adopted:
                return
            for name in self._store.block_names() & self._waiting_for.keys():
                users = self._waiting_for[name]
                block, size = users[0][2], max(trace.plan.reservoir_size for trace, _, _ in users)
                self._count_in(name, block.tally(self._store.read_block(name)), block.sample_starts(size))
            self._has_adopted = True

    def add_block(self, delivery: Delivery) -> None:
        self.adopt_stored_blocks()
        self._store.write_block(delivery.name, delivery.file)
        self._count_in(delivery.name, delivery.tally, delivery.sample)

    def note_progress(self, job: int, steps: int) -> None:
        self._steps_by_job[job] = steps

    def progress(self, running: Collection[int]) -> dict[int, int]:
        """The steps of each job that is under way. The others are forgotten."""
        self._steps_by_job = {job: self._steps_by_job.get(job, 0) for job in running}
        return self._steps_by_job.copy()

    def _count_in(self, name: str, tally: Tally, sample: Reservoir) -> None:
        with self._lock:
            # Popped, so that a block that is sent twice counts once.
            for trace, task, block in self._waiting_for.pop(name, []):
                trace.add(task, block, tally, sample)
                if trace.missing == 0:
                    self._store.write_trace(trace.plan.name, trace.finish(self._store))


class _OpenTrace:
    def __init__(self, plan: Layout):
        self.plan = plan
        self.blocks = plan.blocks()
        self.missing = sum(map(len, self.blocks))
        self._schedule = plan.schedule()
        self._visits_of_task = [np.flatnonzero(self._schedule == task) for task in range(len(self.blocks))]
        self._tallies: list[list[Tally]] = [[] for _ in self.blocks]
        self._reservoir = Reservoir()
        self._lengths = None
        if plan.streams[0].is_geometric:
            self._lengths = np.empty(len(self._schedule), np.int64)
            for visits, blocks in zip(self._visits_of_task, self.blocks, strict=True):
                for block in blocks:
                    self._lengths[visits[block.first_visit :][: block.visits]] = block.lengths()
            self._ends = self._lengths.cumsum()

    def add(self, task: int, block: Block, tally: Tally, sample: Reservoir) -> None:
        sample = self._reservoir.candidates(sample, self.plan.reservoir_size)
        offsets = self._in_the_trace(sample.steps, self._visits_of_task[task][block.first_visit :][: block.visits])
        self._reservoir = self._reservoir.merge(Reservoir(sample.keys, offsets), self.plan.reservoir_size)
        self._tallies[task].append(tally)
        self.missing -= 1

    def _in_the_trace(self, steps: NDArray[np.int64], visits: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where some steps of a block lie, if it holds these visits of the trace."""
        if self._lengths is None:
            visit, step = np.divmod(steps, tau := self.plan.streams[0].tau)
            return visits[visit] * tau + step
        ends = self._lengths[visits].cumsum()
        visit = ends.searchsorted(steps, side="right")
        return self._ends[visits[visit]] - ends[visit] + steps

    def finish(self, store: Store) -> Trace:
        tau = self.plan.streams[0].tau
        return Trace(
            store,
            tau,
            visits_per_block(tau),
            self._schedule,
            starts=np.sort(self._reservoir.steps),
            blocks=[[block.name for block in blocks] for blocks in self.blocks],
            tallies=[Tally.total(tallies) for tallies in self._tallies],
            lengths=self._lengths,
        )
