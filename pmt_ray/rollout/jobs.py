"""A job is what one worker does at a time: some blocks that are best rolled out together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pmt_ray.rollout.lanes import Shard, Steps
from pmt_ray.rollout.layout import LANES, Block, Stream, visits_per_block

# Few, because a resumed stream cannot be split, and a study may have only a handful to spread over its workers.
_RESUMED_STREAMS_PER_JOB = 3


@dataclass(frozen=True)
class Job:
    blocks: tuple[Block, ...]

    @property
    def agent(self) -> str:
        return self.blocks[0].stream.agent

    @cached_property
    def steps(self) -> int:
        stream = self.blocks[0].stream
        visits = sum(self._ends().values()) if stream.resumes else max(block.visits for block in self.blocks)
        return visits * stream.tau

    def roll_out(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        """Each block, as soon as it is complete."""
        return self._resumed(shard) if self.blocks[0].stream.resumes else self._from_resets(shard)

    def _from_resets(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        longest = max(self.blocks, key=lambda block: block.visits)
        stream = longest.stream
        seeds = [stream.seed_of_visit(longest.first_visit + visit) for visit in range(longest.visits)]
        rounds = [shard.advance(shard.reset(seeds[at : at + LANES]), stream.tau) for at in range(0, len(seeds), LANES)]
        steps = Steps.join(rounds)
        for block in self.blocks:
            yield block, steps[: block.steps]

    def _resumed(self, shard: Shard) -> Iterator[tuple[Block, Steps]]:
        tau, ends = self.blocks[0].stream.tau, self._ends()
        due = defaultdict(list)
        for block in self.blocks:
            due[block.first_visit + block.visits - 1].append(block)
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


def plan_jobs(blocks: Iterable[Block]) -> list[Job]:
    # Blocks that begin at one visit of a stream are prefixes of each other, so one rollout serves them all.
    from_resets: dict[tuple[Stream, int], list[Block]] = defaultdict(list)
    resumed: dict[tuple[str, int], dict[Stream, list[Block]]] = defaultdict(lambda: defaultdict(list))
    for block in blocks:
        stream = block.stream
        group = resumed[stream.agent, stream.tau][stream] if stream.resumes else from_resets[stream, block.first_visit]
        group.append(block)

    jobs = [Job(tuple(group)) for group in from_resets.values()]
    for by_stream in resumed.values():
        groups = list(by_stream.values())
        for at in range(0, len(groups), _RESUMED_STREAMS_PER_JOB):
            jobs.append(Job(tuple(block for group in groups[at : at + _RESUMED_STREAMS_PER_JOB] for block in group)))
    return jobs
