"""A *probe* is a short test, before a player's rollouts, that a visit depends on its seed and on nothing else.

Two new instances play from two seeds, and then swap seeds. Only if that changes anything is the cause looked for.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from pmt_ray.envs.data_files import FileUse, recording_files
from pmt_ray.envs.interface import restart
from pmt_ray.policies.actions import stray_actions
from pmt_ray.policies.own import copier
from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.generators import has_been_drawn_from, own_generators, states_of
from pmt_ray.rollout.inquiry import ONE, OTHER, Fault, Inquiry, same_noise
from pmt_ray.rollout.lanes import Lane, Shard
from pmt_ray.rollout.paces import Pace, timed
from pmt_ray.rollout.plays import Play, agree, play
from pmt_ray.silence import named_if_slow


@dataclass(frozen=True)
class Finding:
    # What new instances do from the probe's seeds, or None if that does not repeat.
    sample: Play | None
    faults: tuple[Fault, ...]
    # Whether the stored visits came out the same again, or None if that cannot be told.
    replays: bool | None = None
    files: FileUse = field(default_factory=FileUse)
    pace: Pace = field(default_factory=Pace)

    def with_warnings(self, texts: Iterable[str]) -> "Finding":
        return replace(self, faults=(*self.faults, *(Fault(text, False) for text in texts)))


@dataclass(frozen=True, eq=False)
class Probe:
    player: str  # its fingerprint
    steps: int  # of each play
    resets: bool  # whether any of its visits rely on a reset to start afresh
    stored_seeds: Sequence[np.random.SeedSequence] = ()
    stored_play: Play | None = None

    def run(self, shard: Shard, player: Player, label: str) -> Finding:
        """What the probe finds, with the player's pace. `shard` must be new, and its policy unused."""
        inquiry = Inquiry(player, copier(player.policy, player.source), label, self.steps, self.resets)
        with recording_files() as files:
            finding = self._of_seeds(shard, inquiry)
        pace = timed(shard, [ONE, OTHER], self.steps)
        if player.policy.exact_in_any_batch and not finding.faults and not shard.has_drawn_from_shared([ONE, OTHER]):
            pace = replace(pace, divides=True)
        strays = (f"was given {text}" for text in stray_actions(player))
        return replace(finding, files=files, pace=pace).with_warnings(strays)

    def _of_seeds(self, shard: Shard, inquiry: Inquiry) -> Finding:
        watch, plays = _GeneratorWatch(), []
        for seeds in ([ONE, OTHER], [OTHER, ONE]):
            watch.look_at(lanes := shard.reset(seeds))
            plays.append(play(shard, lanes, self.steps))
            watch.look_at(lanes)
        with shard.naming_the_task():
            for lane in lanes:
                restart(lane.env)
        watch.look_at(lanes)
        first, swapped = plays[0], plays[1][::-1]

        copying, restored, unseeded = watch.suspects()
        warnings = [Fault(same_noise(name), False) for name in restored[:1]]
        if agree(first, swapped) and not unseeded:
            warnings = warnings or [Fault(same_noise(name), False) for name in copying[:1]]
            return Finding(first, tuple(warnings), self._replays(shard))
        repeats, faults = inquiry.verdict(first, copying, unseeded)
        if agree(first[..., :1], swapped):  # A result rests on rewards alone.
            faults = [fault.unproved() for fault in faults]
        return Finding(first if repeats else None, (*faults, *warnings))

    def _replays(self, shard: Shard) -> bool | None:
        """Whether the stored visits come out the same again. None if there are none, or if plays do not repeat."""
        if self.stored_play is None:
            return None
        plays = (play(shard, shard.reset(self.stored_seeds), self.stored_play.shape[1]) for _ in range(2))
        if agree(self.stored_play, again := next(plays)):
            return True
        return False if agree(again, next(plays)) else None


def probe_here(probe: Probe, label: str, player: Player) -> Finding:
    with named_if_slow(player.describe(label)), closing(Shard(player, label)) as shard:
        return probe.run(shard, player, label)


class _GeneratorWatch:
    """Two instances' own generators, seen before and after each of the two plays, and after a reset with no seed."""

    def __init__(self) -> None:
        self._looks: list[list[dict[str, str]]] = []
        self._drawn_at_reset: set[str] = set()

    def look_at(self, lanes: Sequence[Lane]) -> None:
        one, other = (own_generators(lane.env) for lane in lanes)
        own = {name: generator for name, generator in one.items() if generator is not other.get(name)}
        main = f"{type(lanes[0].env.unwrapped).__name__}.np_random"
        if not self._looks and has_been_drawn_from(own.get(main)):
            self._drawn_at_reset.add(main)
        self._looks.append([states_of(own), states_of(other)])

    def suspects(self) -> tuple[list[str], list[str], list[str]]:
        """Three lists of generators' names, by what is wrong with them.

        The first run on from one fixed state, the second are put back in one by a reset, and the third are not seeded.
        One that is no longer drawn from, because it only laid out a level or made some data, is in none.
        """
        copying, restored, unseeded = [], [], []
        for name in self._looks[3][0]:
            one, other = ([look[lane].get(name) for look in self._looks] for lane in (0, 1))
            is_in_use = one[2] != one[3] or name in self._drawn_at_reset
            if one[0] and one[0] == other[0] and one[0] != one[2] and (one[1] != one[2] or one[2] != one[3]):
                copying.append(name)
            elif is_in_use and one[4] == other[4]:
                restored.append(name)
            elif one[3] != other[1] and (one[1] != one[2] or one[2] != one[3]):
                unseeded.append(name)
        return copying, restored, unseeded
