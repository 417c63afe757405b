"""The crew that needs no Ray. It does the actors' work in the caller's process, with the same result to the bit."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing

from pmt_ray.rollout.aggregator import Aggregator
from pmt_ray.rollout.jobs import OnRollouts, Players, Rollouts
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.outbox import Outbox
from pmt_ray.rollout.paces import Effort, Paces, effort_of
from pmt_ray.rollout.probe import Finding, Probe, probe_here


class InThisProcess:
    def probe(self, probes: Sequence[Probe], players: Players, steps_to_come: int = 0) -> list[Finding]:
        return [probe_here(probe, *players[probe.player]) for probe in probes]

    def roll_out(self, rollouts: Rollouts, on_progress: OnRollouts) -> None:
        aggregator = Aggregator(rollouts.store, rollouts.traces)
        aggregator.adopt_stored_blocks()
        outbox, meter = Outbox(rollouts.store, aggregator.add), _Meter(rollouts, on_progress)
        for fingerprint, (label, player) in rollouts.players.items():
            with closing(Shard(player, label, meter.count)) as shard:
                meter.follow(fingerprint, shard)
                for job in (job for job in rollouts.jobs if job.player == fingerprint):
                    cutoff = rollouts.cutoff_of([job])
                    for block, steps in job.roll_out(shard):
                        outbox.put(block, steps, cutoff)
                        outbox.flush()

    def call_each(self, calls: Sequence[Callable[[], object]], on_progress: Callable[[int], None]) -> None:
        for done, call in enumerate(calls, start=1):
            call()
            on_progress(done)


class _Meter:
    """Tells the steps done, and the time left at each player's own pace."""

    _player: str
    _shard: Shard
    _reading: Effort

    def __init__(self, rollouts: Rollouts, on_progress: OnRollouts):
        self._paces, self._on_progress, self._done = Paces(rollouts.paces), on_progress, 0
        self._left: dict[str, float] = defaultdict(float)  # at the probed pace
        for job in rollouts.jobs:
            self._left[job.player] += self._paces.probed[job.player].seconds(len(job.lengths()), job.steps)

    def follow(self, player: str, shard: Shard) -> None:
        self._player, self._shard, self._reading = player, shard, effort_of(shard)

    def count(self, steps: int) -> None:
        earlier, self._reading = self._reading, effort_of(self._shard)
        self._paces.learn(self._player, effort := self._reading.since(earlier))
        self._left[self._player] -= self._paces.probed[self._player].seconds(effort.resets, steps)
        self._done += steps
        left = sum(seconds * self._paces.correction(player) for player, seconds in self._left.items())
        self._on_progress(self._done, max(0.0, left))
