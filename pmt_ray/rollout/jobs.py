"""Grouping blocks into *jobs*, which are best rolled out together, and rolling a job out.

Like its blocks, a job follows from the study alone, and not from the number of workers.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.lanes import Lane
from pmt_ray.rollout.layout import LANES, Block, Layout, Stream
from pmt_ray.rollout.paces import Pace
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store

# Few, because not every job can be divided, and a study may have only a handful of streams for its workers.
_RESUMED_STREAMS_PER_JOB = 3

# With their tasks' labels, by fingerprint.
Players = Mapping[str, tuple[str, Player]]
# It is told the steps that are done, and the seconds that the rest will take.
OnRollouts = Callable[[int, float], None]


class Stepper(Protocol):
    """What a job needs of a `Shard`."""

    def reset(self, seeds: Sequence[np.random.SeedSequence]) -> list[Lane]: ...

    def advance(self, lanes: Sequence[Lane], count: int) -> Steps: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Job:
    """Some blocks of one player. Its *lanes* are its visits or, if they resume, its streams."""

    blocks: tuple[Block, ...]

    @property
    def player(self) -> str:
        return self.blocks[0].stream.player

    @property
    def resumes(self) -> bool:
        return self.blocks[0].stream.resumes

    @cached_property
    def steps(self) -> int:
        return int(self.lengths().sum()) if self.resumes else self._longest.steps

    def lengths(self) -> NDArray[np.int64]:
        """The steps of each lane."""
        if self.resumes:
            return np.array([life[-1].end for life in self._lives().values()])
        return self._longest.lengths()

    def roll_out(self, shard: Stepper) -> Iterator[tuple[Block, Steps]]:
        """Each block, as soon as it is complete."""
        return self._resumed(shard) if self.resumes else self.cut(self.visits(shard, range(self._longest.visits)))

    def visits(self, shard: Stepper, lanes: Sequence[int]) -> Steps:
        """The steps of the visits with these numbers, each from a reset, end to end."""
        longest = self._longest
        stream = longest.stream
        seeds = [stream.seed_of_visit(longest.first_visit + lane) for lane in lanes]
        if stream.is_geometric:
            return _uneven_visits(shard, seeds, longest.lengths()[list(lanes)])
        batches = (seeds[at : at + LANES] for at in range(0, len(seeds), LANES))
        return Steps.join([shard.advance(shard.reset(batch), stream.tau) for batch in batches])

    def cut(self, visits: Steps) -> Iterator[tuple[Block, Steps]]:
        """Each block with its steps, cut from the steps of all the job's visits."""
        for block in self.blocks:
            if block.stream.is_geometric:
                yield block, visits[: block.steps]
            else:
                yield block, Steps.join([visits.by_visit(self._longest.stream.tau)[: block.visits, : block.stream.tau]])

    def of_streams(self, lanes: Sequence[int]) -> "Job":
        """The part of this job that has the resumed streams with these numbers."""
        streams = {stream for lane, stream in enumerate(self._lives()) if lane in lanes}
        return Job(tuple(block for block in self.blocks if block.stream in streams))

    @property
    def _longest(self) -> Block:
        return max(self.blocks, key=lambda block: block.steps)

    def _resumed(self, shard: Stepper) -> Iterator[tuple[Block, Steps]]:
        lives, wanted = self._lives(), defaultdict(list)
        for block in self.blocks:
            wanted[block.stream, block.first_visit].append(block)
        shard.close()  # A stream is the whole life of one instance, which may keep state across its episodes.
        lanes = dict(zip(lives, shard.reset([stream.seed_of_visit(0) for stream in lives]), strict=True))
        held: dict[Stream, list[Steps]] = defaultdict(list)
        done = 0
        while running := [stream for stream, life in lives.items() if life]:
            until = min(lives[stream][0].end for stream in running)
            steps, done = shard.advance([lanes[stream] for stream in running], until - done), until
            for row, stream in enumerate(running):
                held[stream].append(steps[row])
                if lives[stream][0].end == done:
                    whole = Steps.join(held.pop(stream))
                    for block in wanted[stream, lives[stream].popleft().first_visit]:
                        yield block, whole[: block.steps]

    def _lives(self) -> dict[Stream, deque["_Stage"]]:
        """The blocks that each resumed stream must run, from its first, because no environment's state is stored."""
        visits: dict[Stream, int] = {}
        for block in self.blocks:
            visits[block.stream] = max(visits.get(block.stream, 0), block.first_visit + block.visits)
        lives = {}
        for stream, count in visits.items():
            blocks = stream.blocks(count)
            ends = accumulate(block.steps for block in blocks)
            lives[stream] = deque(_Stage(block.first_visit, end) for block, end in zip(blocks, ends, strict=True))
        return lives


class _Stage(NamedTuple):
    """A block's place in its stream."""

    first_visit: int
    end: int  # in steps


def _uneven_visits(shard: Stepper, seeds: Sequence[np.random.SeedSequence], lengths: NDArray[np.int64]) -> Steps:
    """The steps of visits of these lengths, end to end.

    Visits of like lengths run side by side, and each lane drops out when its visit ends.
    """
    parts: list[list[Steps]] = [[] for _ in seeds]
    longest_first = np.argsort(-lengths, kind="stable").tolist()
    for at in range(0, len(seeds), LANES):
        visits, done = longest_first[at : at + LANES], 0
        lanes = shard.reset([seeds[visit] for visit in visits])
        while visits := [visit for visit in visits if lengths[visit] > done]:
            until = int(lengths[visits[-1]])
            steps, done = shard.advance(lanes[: len(visits)], until - done), until
            for row, visit in enumerate(visits):
                parts[visit].append(steps[row])
    return Steps.join([part for own in parts for part in own])


@dataclass(frozen=True)
class Rollouts:
    """The jobs that a store lacks, and the traces to write from their blocks and the stored ones."""

    store: Store
    jobs: Sequence[Job]
    traces: Sequence[Layout]
    players: Players
    paces: Mapping[str, Pace] = field(default_factory=dict)  # by player

    @cached_property
    def steps(self) -> int:
        return sum(job.steps for job in self.jobs)

    @cached_property
    def _cutoffs(self) -> dict[Stream, float]:
        ascending = sorted(self.traces, key=lambda trace: trace.cutoff)
        return {stream: trace.cutoff for trace in ascending for stream in trace.streams}

    def cutoff_of(self, jobs: Iterable[Job]) -> float:
        """The largest random key that any trace's reservoir of starts could keep from these jobs."""
        return max(self._cutoffs.get(block.stream, 0.0) for job in jobs for block in job.blocks)


def plan_jobs(blocks: Iterable[Block]) -> list[Job]:
    """The jobs that roll out these blocks."""
    from_resets: dict[tuple[Stream, int], list[Block]] = defaultdict(list)
    resumed: dict[tuple[str, int], dict[Stream, list[Block]]] = defaultdict(lambda: defaultdict(list))
    for block in blocks:
        stream = block.stream
        if stream.resumes:
            resumed[stream.player, stream.tau][stream].append(block)
        else:
            from_resets[stream if stream.is_geometric else replace(stream, tau=0), block.first_visit].append(block)

    jobs = [job for alike in from_resets.values() for job in _sharing_rollouts(alike)]
    for by_stream in resumed.values():
        groups = list(by_stream.values())
        for at in range(0, len(groups), _RESUMED_STREAMS_PER_JOB):
            jobs.append(Job(tuple(block for group in groups[at : at + _RESUMED_STREAMS_PER_JOB] for block in group)))
    return jobs


def _sharing_rollouts(blocks: list[Block]) -> list[Job]:
    """Jobs for blocks of the same visits at several τ.

    A visit is the beginning of the same visit at a longer τ, so a block is cut from one that covers it.
    """
    groups: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: (-block.stream.tau, -block.visits)):
        if covering := next((group for group in groups if group[0].visits >= block.visits), None):
            covering.append(block)
        else:
            groups.append([block])
    return [Job(tuple(group)) for group in groups]
