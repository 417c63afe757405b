"""A job is what one worker does at a time: some blocks that are best rolled out together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.aggregator import Aggregator, Delivery
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES, Block, Layout, Stream, visits_per_block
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
        stream = self.blocks[0].stream
        return sum(self._ends().values()) * stream.tau if stream.resumes else max(block.steps for block in self.blocks)

    def roll_out(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        """Each block, as soon as it is complete."""
        return self._resumed(shard) if self.blocks[0].stream.resumes else self._from_resets(shard)

    def _from_resets(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        longest = max(self.blocks, key=lambda block: block.steps)
        stream = longest.stream
        seeds = [stream.seed_of_visit(longest.first_visit + visit) for visit in range(longest.visits)]
        rounds = [shard.advance(shard.reset(seeds[at : at + LANES]), stream.tau) for at in range(0, len(seeds), LANES)]
        visits = Steps.join(rounds).by_visit(stream.tau)
        for block in self.blocks:
            yield block, Steps.join([visits[: block.visits, : block.stream.tau]])

    def _resumed(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        tau, ends = self.blocks[0].stream.tau, self._ends()
        due = defaultdict(list)
        for block in self.blocks:
            due[block.first_visit + block.visits - 1].append(block)
        shard.close()  # A stream is the whole life of one instance, which may keep state across its episodes.
        lanes = dict(zip(ends, shard.reset([stream.seed_of_visit(0) for stream in ends]), strict=True))
        for visit in range(max(ends.values())):
            if visit % visits_per_block(tau) == 0:
                held: dict[Stream, list[Steps]] = defaultdict(list)
            running = [stream for stream, end in ends.items() if visit < end]
            steps = shard.advance([lanes[stream] for stream in running], tau)
            for row, stream in enumerate(running):
                held[stream].append(steps[row])
            for block in due.pop(visit, []):
                yield block, Steps.join(held[block.stream])

    def _ends(self) -> dict[Stream, int]:
        """How many visits each stream has to run. An environment's state is not stored, so it starts from the first."""
        ends: dict[Stream, int] = {}
        for block in self.blocks:
            ends[block.stream] = max(ends.get(block.stream, 0), block.first_visit + block.visits)
        return ends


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
            from_resets[replace(stream, tau=0), block.first_visit].append(block)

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
