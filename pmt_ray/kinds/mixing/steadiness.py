"""Testing each player's stored rewards for drift, which a probe is too short to see."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pmt_ray.kinds.mixing.plan import Plan
from pmt_ray.mixing.drift import FEWEST_VALUES, drift_of
from pmt_ray.policies.protocol import Player
from pmt_ray.report.words import figure
from pmt_ray.rollout.layout import Block, Stream
from pmt_ray.rollout.store import Store

_MOST_BLOCKS = 64
_PIECES_OF_A_STREAM = 4 * FEWEST_VALUES


def drift_warnings(plan: Plan, store: Store) -> dict[str, tuple[str, ...]]:
    """The warnings for each player whose rewards drift, by the player's fingerprint."""
    # A short block is the beginning of a longer one in the same place.
    longest = {(block.stream, block.first_visit): block for block in sorted(plan.blocks, key=lambda it: it.visits)}
    streams: dict[str, dict[Stream, list[Block]]] = defaultdict(lambda: defaultdict(list))
    for block in plan.blocks:
        if longest[block.stream, block.first_visit] == block:
            streams[block.stream.player][block.stream].append(block)
    return {
        key: tuple(
            f"The rewards of {label} drift: {text} It has no steady reward rate, so do not trust its t_ret or interval."
            for text in (*_across_visits(streams[key], store), *_along_a_stream(streams[key], player, store))
        )
        for key, (label, player) in plan.players.items()
    }


def _across_visits(streams: dict[Stream, list[Block]], store: Store) -> Iterator[str]:
    """Drift under `reset`. It shows along the blocks, as they are rolled out roughly in order on ageing instances."""
    tau = max((stream.tau for stream in streams if not stream.resumes), default=0)
    blocks = [block for stream, own in streams.items() if stream.tau == tau and not stream.resumes for block in own]
    if blocks and (change := drift_of(_means_and_ends(blocks, tau, store)[0])):
        yield (
            f"some runs of visits pay {figure(change[0])} a step and others {figure(change[1])}. "
            "Look for state that it keeps across resets, or that depends on the clock."
        )


def _along_a_stream(streams: dict[Stream, list[Block]], player: Player, store: Store) -> Iterator[str]:
    """Drift under `resume`. Rewards may rightly change within an episode, so a stream must span many."""
    # A pool's streams have a test of their own, which allows for a warm-up.
    direct = [own for stream, own in streams.items() if stream.resumes and stream.role != "pool"]
    resumed = [sorted(own, key=lambda block: block.first_visit) for own in direct]
    blocks = max(resumed, key=_steps_of, default=[])
    if _steps_of(blocks) < max(_PIECES_OF_A_STREAM, FEWEST_VALUES * (player.task.time_limit or 0)):
        return
    piece = min(_steps_of(blocks), _MOST_BLOCKS * blocks[0].steps) // _PIECES_OF_A_STREAM
    means, ends = _means_and_ends(blocks, piece, store)
    if not 0 < ends < FEWEST_VALUES and (change := drift_of(means)):
        yield f"it pays {figure(change[0])} a step early in its life, and {figure(change[1])} late."


def _steps_of(blocks: Sequence[Block]) -> int:
    return sum(block.steps for block in blocks)


def _means_and_ends(blocks: Sequence[Block], steps: int, store: Store) -> tuple[NDArray[np.float64], int]:
    """The mean reward of each `steps` steps, and how many episodes ended, in some of the blocks, evenly spread."""
    means, ends = [], 0
    for block in blocks[:: math.ceil(len(blocks) / _MOST_BLOCKS)]:
        read = store.read_block(block.name)
        means.append(read.rewards[: block.steps // steps * steps].reshape(-1, steps).mean(axis=1))
        ends += int(np.isfinite(read.episode_returns).sum())
    return np.concatenate(means), ends
