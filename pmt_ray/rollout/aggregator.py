"""The *aggregator* merges what it is told of stored blocks, and writes each trace once all of its blocks are in.

A worker sends it a *receipt* for each block: the block's totals, and its candidates for the trace's sample of starts.
So it never handles the steps of a new block.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmt_ray.mixing.reservoir import Reservoir
from pmt_ray.rollout.layout import Block, Layout, visits_per_block
from pmt_ray.rollout.steps import Steps, Tally
from pmt_ray.rollout.store import Store, Trace

REQUESTS_AT_ONCE = 32  # to an object store, where each waits far longer than it works


@dataclass(frozen=True)
class Receipt:
    """All that the aggregator needs of a block that is in the store."""

    name: str
    tally: Tally
    sample: Reservoir

    @classmethod
    def of(cls, block: Block, steps: Steps, cutoff: float) -> "Receipt":
        return cls(block.name, block.tally(steps), block.sample_starts(cutoff))


class Aggregator:
    """Threads may share one. All that it knows follows from the store, so a lost one is replaced by a new one."""

    def __init__(self, store: Store, traces: Sequence[Layout]):
        """`traces` are those that the store lacks. Each is written when its last block is in."""
        self._store, self._counting, self._adopting = store, threading.Lock(), threading.Lock()
        self._unwritten = {plan.name: _OpenTrace(plan) for plan in traces}
        self._waiting_for: dict[str, list[tuple[_OpenTrace, int, Block]]] = defaultdict(list)
        for trace in self._unwritten.values():
            for task, blocks in enumerate(trace.blocks):
                for block in blocks:
                    self._waiting_for[block.name].append((trace, task, block))

    def add(self, receipts: Iterable[Receipt]) -> None:
        complete = []
        with self._counting:
            for receipt in receipts:
                # Popped, so that a block that is sent twice counts once.
                for trace, task, block in self._waiting_for.pop(receipt.name, []):
                    trace.add(task, block, receipt.tally, receipt.sample)
                    if trace.missing == 0:
                        complete.append(trace)
        for trace in complete:
            self._write(trace)

    def adopt_stored_blocks(self) -> None:
        """Count in the blocks that an earlier run or aggregator left. Their reservoirs follow from the seed alone."""
        readers = ThreadPoolExecutor(1 if self._store.folder.is_local else REQUESTS_AT_ONCE)
        with self._adopting, readers:
            if self._waiting_for:
                names = [name for name in self._store.block_names() if name in self._waiting_for]
                list(readers.map(self._adopt, names))

    def finish(self) -> None:
        """Write every trace that is left, whichever receipts were lost. Every block must be in the store."""
        self.adopt_stored_blocks()
        assert not self._waiting_for, "a block was never stored"
        with self._counting:
            unwritten = list(self._unwritten.values())
        for trace in unwritten:
            self._write(trace)

    def _adopt(self, name: str) -> None:
        if users := self._waiting_for.get(name):
            cutoff = max(trace.plan.cutoff for trace, _, _ in users)
            self.add([Receipt.of(users[0][2], self._store.read_block(name), cutoff)])

    def _write(self, trace: "_OpenTrace") -> None:
        self._store.write_trace(trace.plan.name, trace.finish(self._store))
        with self._counting:
            self._unwritten.pop(trace.plan.name, None)


class _OpenTrace:
    """A trace that is not written yet, with the totals and the sample of starts of the blocks that are in."""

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
        if size := self.plan.reservoir_size:
            offsets = self._in_the_trace(sample.steps, self._visits_of_task[task][block.first_visit :][: block.visits])
            self._reservoir = self._reservoir.merge(Reservoir(sample.keys, offsets), size)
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
