"""The one writer of the store. It merges the workers' reservoirs, and tracks reward rates and progress."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pmt_ray.mixing.reservoir import Reservoir
from pmt_ray.rollout.lanes import Steps
from pmt_ray.rollout.layout import Block, Layout, visits_per_block
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.rollout.tally import Tally


class Aggregator:
    def __init__(self, store: Store, traces: Sequence[Layout]):
        """`traces` are those that the store lacks. Each is written when its last block is in."""
        self._store = store
        self._steps_by_job: dict[int, int] = {}
        self._waiting_for: dict[Block, list[tuple[_OpenTrace, int]]] = defaultdict(list)
        for plan in traces:
            trace = _OpenTrace(plan)
            for task, blocks in enumerate(trace.blocks):
                for block in blocks:
                    self._waiting_for[block].append((trace, task))

    def adopt_stored_blocks(self) -> None:
        """Count in the blocks that an earlier run left. Their reservoirs follow from the seed alone."""
        stored = self._store.block_names()
        for block in [block for block in self._waiting_for if block.name in stored]:
            size = max(trace.plan.reservoir_size for trace, _ in self._waiting_for[block])
            self._count_in(block, self._store.read_block(block.name), block.sample_starts(size))

    def add_block(self, block: Block, steps: Steps, sample: Reservoir) -> None:
        self._store.write_block(block.name, steps)
        self._count_in(block, steps, sample)

    def note_progress(self, job: int, steps: int) -> None:
        self._steps_by_job[job] = steps

    def steps_done(self) -> int:
        return sum(self._steps_by_job.values())

    def _count_in(self, block: Block, steps: Steps, sample: Reservoir) -> None:
        tally = Tally.of(steps, block.stream.tau)
        # Popped, so that a block that is sent twice counts once.
        for trace, task in self._waiting_for.pop(block, []):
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

    def add(self, task: int, block: Block, tally: Tally, sample: Reservoir) -> None:
        tau = block.stream.tau
        visit, step = np.divmod(sample.steps, tau)
        offsets = self._visits_of_task[task][block.first_visit + visit] * tau + step
        self._reservoir = self._reservoir.merge(Reservoir(sample.keys, offsets), self.plan.reservoir_size)
        self._tallies[task].append(tally)
        self.missing -= 1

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
        )
