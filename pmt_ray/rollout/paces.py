"""How long rollouts take: a first guess from each player's probe, corrected by the work that has been done since."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pmt_ray.rollout.lanes import Shard

_TIMINGS, _STEPS_IN_A_TIMING = 3, 8
_SECONDS_REMEMBERED = 300  # of workers' time


class Effort(NamedTuple):
    """What has been done of some work, and how long that took."""

    resets: int = 0
    steps: int = 0
    seconds: float = 0.0

    def since(self, earlier: "Effort") -> "Effort":
        return Effort(self.resets - earlier.resets, self.steps - earlier.steps, self.seconds - earlier.seconds)


def effort_of(shard: Shard) -> Effort:
    """The shard's work so far, for use with `Effort.since`. The time spent making environments is left out."""
    return Effort(shard.resets, shard.steps, time.monotonic() - shard.seconds_making)


@dataclass(frozen=True)
class Pace:
    """The seconds that a player takes for a reset and for a step, in one lane."""

    reset: float = 0.0  # in seconds
    step: float = 1e-4
    divides: bool = False  # whether a lane gives the same bits in any batch

    def seconds(self, resets: Any, steps: Any) -> Any:
        return resets * self.reset + steps * self.step


def timed(shard: Shard, seeds: Sequence[np.random.SeedSequence], most_steps: int) -> Pace:
    """The shard's pace. It is the fastest of a few timings, because other workers may be starting on the same cores."""
    count, resets, steps = min(most_steps, _STEPS_IN_A_TIMING), [], []
    for _ in range(_TIMINGS):
        began = time.perf_counter()
        lanes = shard.reset(seeds)
        resets.append((stepping := time.perf_counter()) - began)
        shard.advance(lanes, count)
        steps.append(time.perf_counter() - stepping)
    return Pace(min(resets) / len(seeds), min(steps) / (len(seeds) * count))


class Paces:
    """Each player's probed pace, and a correction to it in which recent work counts most."""

    def __init__(self, probed: Mapping[str, Pace]):
        self.probed = defaultdict(Pace, probed)
        # The seconds that the probes foretold and those that were taken, for each player and, under None, for all.
        self._seen: dict[str | None, tuple[float, float]] = {}

    def learn(self, player: str, effort: Effort) -> None:
        if (expected := self.probed[player].seconds(effort.resets, effort.steps)) > 0 and effort.seconds > 0:
            kept = math.exp(-effort.seconds / _SECONDS_REMEMBERED)
            for key in (player, None):
                foretold, taken = self._seen.get(key, (0.0, 0.0))
                self._seen[key] = kept * foretold + expected, kept * taken + effort.seconds

    def is_known(self, player: str) -> bool:
        return player in self._seen

    def correction(self, player: str) -> float:
        """The factor on the player's probed seconds. Until it has done any work, that of all players stands in."""
        foretold, taken = self._seen.get(player) or self._seen.get(None, (1.0, 1.0))
        return taken / foretold
