"""An *errand* is what one worker is asked to do at a time: some short jobs, one job, or a *portion* of one.

A portion is some of a job's lanes. Its visits go back to the driver, and a last errand joins them into blocks.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pmt_ray.rollout.jobs import Job, Stepper
from pmt_ray.rollout.lanes import Lane, Shard
from pmt_ray.rollout.layout import Block
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import block_file, steps_in

Lanes = tuple[int, ...]


class NotDivisible(Exception):
    """A portion drew from a generator that its lanes share, so the whole job would have drawn other numbers."""


@dataclass(frozen=True, eq=False)
class Errand:
    jobs: tuple[Job, ...]
    cutoff: float  # for the reservoirs
    lanes: Lanes | None = None  # if it is a portion of its one job
    portions: Mapping[Lanes, bytes] = field(default_factory=dict)  # if it only joins them
    is_retry: bool = False

    @property
    def player(self) -> str | None:
        """The fingerprint of the player that it needs, or None if it only joins portions."""
        return None if self.portions else self.jobs[0].player

    def carry_out(self, shard: Shard | None, outbox: Outbox) -> bytes | None:
        """Do the work. A portion of visits from resets returns them, and any other puts its blocks in `outbox`."""
        if self.lanes is None:
            for job in self.jobs:
                self._complete(job, shard, outbox)
            return None
        assert shard
        (job,) = self.jobs
        if job.resumes:  # Each stream has blocks of its own.
            self._complete(job.of_streams(self.lanes), _Apart(shard), outbox)
            return None
        return block_file(job.visits(_Apart(shard), self.lanes))

    def _complete(self, job: Job, shard: Stepper | None, outbox: Outbox) -> None:
        """Put the job's blocks in `outbox`. On a retry, those that are stored already stay as they are."""
        missing = set(job.blocks)
        for block in job.blocks:
            if self.is_retry and outbox.store.has_block(block.name):
                outbox.put_stored(block, self.cutoff)
                missing.remove(block)
        if not missing:
            return
        for block, steps in self._blocks(job, shard):
            if block in missing:
                outbox.put(block, steps, self.cutoff)

    def _blocks(self, job: Job, shard: Stepper | None) -> Iterator[tuple[Block, Steps]]:
        if not self.portions:
            assert shard
            return job.roll_out(shard)
        lengths = job.lengths()
        visits: dict[int, Steps] = {}
        for lanes, content in self.portions.items():
            steps, ends = steps_in(content), lengths[list(lanes)].cumsum()
            visits |= {lane: steps[end - lengths[lane] : end] for lane, end in zip(lanes, ends, strict=True)}
        return job.cut(Steps.join([visits[lane] for lane in range(len(lengths))]))


class _Apart:
    """A shard for a portion of a job. It raises `NotDivisible` if its lanes draw from a generator that they share.

    The probe looks for that too, but is too short to see a rare draw.
    """

    def __init__(self, shard: Shard):
        self._shard, self.close = shard, shard.close
        self._seeds: Sequence[np.random.SeedSequence] = ()

    def reset(self, seeds: Sequence[np.random.SeedSequence]) -> list[Lane]:
        self._seeds = seeds
        return self._shard.reset(seeds)

    def advance(self, lanes: Sequence[Lane], count: int) -> Steps:
        steps = self._shard.advance(lanes, count)
        if self._shard.has_drawn_from_shared(self._seeds):
            raise NotDivisible
        return steps
