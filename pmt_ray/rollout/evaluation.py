"""Running one player in this process, without Ray: its episode returns, and its speed."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.actions import stray_actions
from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES

# For a task with no time limit of its own, so that every evaluation ends.
EPISODE_CAP = 100_000


@dataclass(frozen=True)
class Evaluation:
    mean_return: float
    std_return: float
    episodes: int
    reward_rate: float
    steps_per_second: float
    notes: list[str]


def evaluate(player: Player, episodes: int) -> Evaluation:
    """The player's returns and speed over whole episodes.

    Each episode has its own seed and is played out. Taking the first ones to finish would favour the short.
    """
    returns: list[float] = []
    steps = cut_off = 0
    with _warm_shard(player, min(episodes, LANES)) as shard:
        began = time.perf_counter()
        for first in range(0, episodes, LANES):
            numbers = range(first, min(first + LANES, episodes))
            lanes = shard.reset([seed_sequence(0, "episode", number) for number in numbers])
            for _ in range(player.task.time_limit or EPISODE_CAP):
                ended = shard.advance(lanes, 1).episode_returns[:, 0]
                steps += len(lanes)
                returns += ended[~np.isnan(ended)].tolist()
                if not (lanes := [lane for lane, going in zip(lanes, np.isnan(ended), strict=True) if going]):
                    break
            returns += [lane.episode_return for lane in lanes]
            cut_off += len(lanes)
        seconds = time.perf_counter() - began
    notes = [*player.warnings, *(f"{player.source} gave {text}" for text in stray_actions(player))]
    if cut_off:
        notes.append(
            f"{cut_off} of {episodes} episodes had not ended after {EPISODE_CAP:,} steps, and were cut off there."
        )
    return Evaluation(
        mean_return=float(np.mean(returns)),
        std_return=float(np.std(returns)),
        episodes=episodes,
        reward_rate=sum(returns) / steps,
        steps_per_second=steps / seconds,
        notes=notes,
    )


@contextmanager
def _warm_shard(player: Player, lanes: int) -> Iterator[Shard]:
    """A shard to time, on one thread as in a worker. Its environments are made and its policy is compiled."""
    with closing(Shard(player, player.task.spec.id)) as shard:
        shard.advance(shard.reset([seed_sequence(0, "warm-up")] * lanes), 1)
        with threadpool_limits(1):  # Only now has the policy loaded its libraries.
            yield shard
