"""A job is what one worker does at a time: some blocks that are best rolled out together."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.aggregator import Aggregator, Delivery
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES, Block, Layout, Stream
from pmt_ray.rollout.probe import Finding, Probe, probe_here
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store

# Few, because a resumed stream cannot be split, and a study may have only a handful to spread over its workers.
_RESUMED_STREAMS_PER_JOB = 3

# With their tasks' labels, by fingerprint.
Players = Mapping[str, tuple[str, Player]]


@dataclass(frozen=True)
class Job:
    blocks: tuple[Block, ...]

    @property
    def player(self) -> str:
        return self.blocks[0].stream.player

    @cached_property
    def steps(self) -> int:
        if self.blocks[0].stream.resumes:
            return sum(life[-1].end for life in self._lives().values())
        return max(block.steps for block in self.blocks)

    def roll_out(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        """Each block, as soon as it is complete."""
        return self._resumed(shard) if self.blocks[0].stream.resumes else self._from_resets(shard)

    def _from_resets(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        longest = max(self.blocks, key=lambda block: block.steps)
        stream = longest.stream
        seeds = [stream.seed_of_visit(longest.first_visit + visit) for visit in range(longest.visits)]
        if stream.is_geometric:
            steps = _uneven_visits(shard, seeds, longest.lengths())
            yield from ((block, steps[: block.steps]) for block in self.blocks)
            return
        rounds = [shard.advance(shard.reset(seeds[at : at + LANES]), stream.tau) for at in range(0, len(seeds), LANES)]
        visits = Steps.join(rounds).by_visit(stream.tau)
        for block in self.blocks:
            yield block, Steps.join([visits[: block.visits, : block.stream.tau]])

    def _resumed(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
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
        """What each resumed stream has to run. An environment's state is not stored, so it starts from the first."""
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


def _uneven_visits(shard: Shard, seeds: Sequence[np.random.SeedSequence], lengths: NDArray[np.int64]) -> Steps:
    """End to end. Visits of like lengths run side by side, and each lane drops out when its visit ends."""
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

    @property
    def steps(self) -> int:
        return sum(job.steps for job in self.jobs)

    @property
    def sample_size(self) -> int:
        return max((trace.reservoir_size for trace in self.traces), default=0)


class InThisProcess:
    """Does what the actors would, with the same result to the bit."""

    def probe(self, probes: Sequence[Probe], players: Players, jobs_to_come: int = 0) -> list[Finding]:
        return [probe_here(probe, *players[probe.player]) for probe in probes]

    def roll_out(self, rollouts: Rollouts, on_progress: Callable[[int], None]) -> None:
        aggregator, sample_size, done = Aggregator(rollouts.store, rollouts.traces), rollouts.sample_size, 0
        aggregator.adopt_stored_blocks()

        def count(steps: int) -> None:
            nonlocal done
            on_progress(done := done + steps)

        for fingerprint, (label, player) in rollouts.players.items():
            with closing(Shard(player, label, count)) as shard:
                for job in (job for job in rollouts.jobs if job.player == fingerprint):
                    for block, steps in job.roll_out(shard):
                        aggregator.add_block(Delivery.of(block, steps, sample_size))


def plan_jobs(blocks: Iterable[Block]) -> list[Job]:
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
    """A visit is the beginning of the same visit at a longer τ, so a block is cut from one that covers it."""
    groups: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: (-block.stream.tau, -block.visits)):
        if covering := next((group for group in groups if group[0].visits >= block.visits), None):
            covering.append(block)
        else:
            groups.append([block])
    return [Job(tuple(group)) for group in groups]
