"""How traces are cut into blocks. All of it follows from the study, and none of it from the cluster.

A *trace* is a schedule of visits. Its visits to one task, in order, come from a *stream*, and a stream is stored in
*blocks*. Traces that differ only in their schedule draw on the same streams, and so share their blocks.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pmt_ray.envs.schedules import Switching, draw_lengths, draw_schedule
from pmt_ray.hashing import added_later, digest, generator, seed_sequence, values_of
from pmt_ray.mixing.reservoir import Reservoir, cutoff_for
from pmt_ray.rollout.steps import Steps, Tally

# Raise this with any change to the rewards that a block gets, so that older blocks are not mixed with newer ones.
_ROLLOUT_REVISION = 1
LANES = 16
_USUAL_BLOCK_STEPS = 16_000
_LARGEST_BLOCK_STEPS = 1 << 20

# Algorithm 1 makes two independent rollouts: one for ρ, and one from which it picks starts. A pool is
# independent of both.
Role = Literal["rate", "starts", "pool"]


def visits_per_block(tau: int) -> int:
    rounds = max(1, _USUAL_BLOCK_STEPS // (LANES * tau))
    return max(1, min(rounds * LANES, _LARGEST_BLOCK_STEPS // tau))


@dataclass(frozen=True)
class Stream:
    """All that decides the rewards of one task's visits, under one policy and one seed."""

    player: str  # its fingerprint
    env_id: str
    copy: int  # how many earlier tasks of the study have the same env_id
    seed: int
    repeat: int
    role: Role
    tau: int
    resumes: bool
    is_geometric: bool = added_later(False)  # whether the lengths of its visits are, with τ as their mean

    @cached_property
    def values(self) -> list:
        return values_of(self)

    def seed_of_visit(self, visit: int) -> np.random.SeedSequence:
        # The policy and τ are left out, so that cells are compared on common random numbers.
        return seed_sequence(self.seed, "visit", self.env_id, self.copy, self.repeat, self.role, visit)

    def blocks(self, visits: int) -> list["Block"]:
        """The blocks that hold exactly its first `visits` visits. The last may be short."""
        size = visits_per_block(self.tau)
        return [Block(self, first, min(size, visits - first)) for first in range(0, visits, size)]


@dataclass(frozen=True)
class Block:
    stream: Stream
    first_visit: int
    visits: int

    @cached_property
    def name(self) -> str:
        return digest(_ROLLOUT_REVISION, *self.stream.values, self.first_visit, self.visits)

    @cached_property
    def steps(self) -> int:
        return int(self.lengths().sum()) if self.stream.is_geometric else self.visits * self.stream.tau

    def lengths(self) -> NDArray[np.int64]:
        """The steps of each visit."""
        stream = self.stream
        if not stream.is_geometric:
            return np.full(self.visits, stream.tau)
        rng = generator(
            stream.seed, "lengths", stream.env_id, stream.copy, stream.repeat, stream.role, self.first_visit
        )
        return draw_lengths(stream.tau, self.visits, rng)

    def tally(self, steps: Steps) -> Tally:
        return Tally.of(steps, self.lengths() if self.stream.is_geometric else self.stream.tau)

    def sample_starts(self, cutoff: float) -> Reservoir:
        """Its steps whose random keys are below `cutoff`, which are candidates for the trace's starts."""
        stream = self.stream
        if cutoff == 0 or stream.role != "starts":
            return Reservoir()
        rng = generator(stream.seed, "starts", stream.env_id, stream.copy, stream.repeat, self.first_visit)
        return Reservoir.sample(self.steps, cutoff, rng)


@dataclass(frozen=True)
class Layout(ABC):
    """A trace that is yet to be rolled out."""

    streams: tuple[Stream, ...]  # one for each task

    @cached_property
    def name(self) -> str:
        return digest(_ROLLOUT_REVISION, values_of(self))

    @property
    def reservoir_size(self) -> int:
        return 0

    @property
    def cutoff(self) -> float:
        """The largest random key that its reservoir of starts could keep."""
        return 0.0

    @abstractmethod
    def schedule(self) -> NDArray[np.int32]:
        """The task of each visit."""

    def blocks(self) -> list[list[Block]]:
        """For each task, the blocks that hold exactly its visits."""
        counts = np.bincount(self.schedule(), minlength=len(self.streams)).tolist()
        return [stream.blocks(count) for stream, count in zip(self.streams, counts, strict=True)]


@dataclass(frozen=True)
class TracePlan(Layout):
    """A trace of `horizon` visits in the order that the switching rule draws, as the direct method needs."""

    switching: Switching
    horizon: int
    num_starts: int

    @property
    def reservoir_size(self) -> int:
        return self.num_starts

    @cached_property
    def cutoff(self) -> float:
        if self.num_starts and self.streams[0].is_geometric:
            return cutoff_for(self.num_starts, sum(block.steps for blocks in self.blocks() for block in blocks))
        return cutoff_for(self.num_starts, self.horizon * self.streams[0].tau)

    def schedule(self) -> NDArray[np.int32]:
        stream = self.streams[0]
        rng = generator(stream.seed, "schedule", stream.repeat, stream.role)
        return draw_schedule(self.switching, len(self.streams), self.horizon, rng)


@dataclass(frozen=True)
class PoolPlan(Layout):
    """The resampled method's pool, with `counts` visits to each task. It is stored as a trace, task by task."""

    counts: tuple[int, ...]

    def schedule(self) -> NDArray[np.int32]:
        return np.arange(len(self.counts), dtype=np.int32).repeat(self.counts)
