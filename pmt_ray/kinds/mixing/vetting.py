"""Probing a plan's players, and choosing the stored blocks that each may still use.

A fingerprint cannot cover all that an environment reads. So probes/ keeps, for each fingerprint, every *version* of
the player that has been seen: how it played, and what its inputs were. Each version has blocks of its own, and none
is removed, so going back to an earlier one costs nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial

import numpy as np

from pmt_ray.envs.constants import as_text
from pmt_ray.envs.data_files import hash_of_input
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.kinds.mixing.plan import Plan
from pmt_ray.live import Live
from pmt_ray.policies.protocol import Player
from pmt_ray.policy_names import source_of
from pmt_ray.rollout.layout import Block
from pmt_ray.rollout.paces import Pace
from pmt_ray.rollout.plays import agree, without_observations
from pmt_ray.rollout.probe import Finding, Probe
from pmt_ray.rollout.store import Store
from pmt_ray.study.cache import read_if_whole

_ENTRY_POINT = "its entry point"
_LIVE_MEMORY = " For a live policy, that is the state which a method predict takes and returns, as SB3's does."
# Raise this with any change to what a probe plays.
_PROBE_REVISION = 1
# A probe has six plays, of fewer instances at once than a rollout has, so this keeps it under 2% of the work.
_STEPS_FOR_ONE_PROBED = 2000
_SHORTEST_PLAY, _LONGEST_PLAY = 64, 256


@dataclass(frozen=True)
class _Version:
    name: str  # empty for the first, whose blocks are named by the fingerprint alone
    sample: list | None
    constants: dict[str, str]  # and its entry point
    files: dict[str, str]

    @property
    def hash(self) -> str:
        """Empty for a task that has only ever been its source and its kwargs."""
        inputs = {name: value for name, value in (self.constants | self.files).items() if name != _ENTRY_POINT}
        return digest(self.name, inputs) if self.name or inputs else ""

    def change_from(self, earlier: "_Version") -> str | None:
        """What differs, in words."""
        now, then = self.constants | self.files, earlier.constants | earlier.files
        if names := [name for name, value in now.items() if then.get(name, value) != value]:
            return f"{names[0]} has changed"
        if self.sample is None or earlier.sample is None:
            is_same = self.sample is earlier.sample
        else:
            is_same = agree(np.array(self.sample), np.array(earlier.sample))
        return None if is_same else "it plays differently"


class Vetting:
    def __init__(self, plan: Plan, store: Store):
        self._plan, self._store = plan, store
        self._hash_of = cache(partial(hash_of_input, folder=plan.study.folder))  # Players share their data.
        # The one used last comes last.
        self._versions = {
            key: [_Version(**version) for version in read_if_whole(store.folder, _path_of(key)) or []]
            for key in plan.players
        }
        self._latest = {
            key: self._as_version(key, seen[-1].name if seen else "") for key, seen in self._versions.items()
        }
        self.likely_plan = plan.with_players(self._latest)

        blocks, stored = defaultdict(list), store.block_names()
        for block in self.likely_plan.blocks:
            blocks[block.stream.player].append(block)
        self._blocks = {key: blocks[player.fingerprint] for key, player in self._latest.items()}
        self._stored = {key: [block for block in own if block.name in stored] for key, own in self._blocks.items()}

    def probes(self) -> list[Probe]:
        """One for each player that the plan draws on, in the plan's order."""
        return [self._probe(key, blocks) for key, blocks in self._blocks.items() if blocks]

    def settle(self, probes: Sequence[Probe], findings: Sequence[Finding]) -> tuple[Plan, list[str]]:
        """The plan to carry out, and what the user should hear first. Raises if a result would be wrong."""
        players, notes = {}, []
        strict = {it.fingerprint for each in self._plan.cells if each.cell.probe == "refuse" for it in each.players}
        for probe, finding in zip(probes, findings, strict=True):
            label, player = self._plan.players[key := probe.player]
            who = f"The task {label}, under the policy {player.source},"
            if key in strict and (fatal := [fault for fault in finding.faults if fault.is_fatal]):
                is_live = isinstance(source_of(player.source), Live)
                advice = _LIVE_MEMORY if is_live and "memories" in fatal[0].text else ""
                raise InputError(f"{who} {fatal[0].text}{advice} To run it all the same, set probe: warn.")
            name, change = self._choose(key, finding)
            if change and self._stored[key]:
                notes.append(f"The stored rollouts of {label} are set aside, because {change}.")
            warnings = (*player.warnings, *(f"{who} {fault.text}" for fault in finding.faults))
            # The usual player needs none of these, and so the plan's blocks are not worked out again.
            if (inputs := self._versions[key][-1].hash) or finding.faults:
                players[key] = replace(self._as_version(key, name), warnings=warnings, inputs=inputs)
        return self._plan.with_players(players), notes

    def paces(self, settled: Plan, probes: Sequence[Probe], findings: Sequence[Finding]) -> dict[str, Pace]:
        """By the fingerprints that the players have in the `settled` plan."""
        renamed = dict(zip(self._plan.players, settled.players, strict=True))
        return {renamed[probe.player]: finding.pace for probe, finding in zip(probes, findings, strict=True)}

    def save(self) -> None:
        """After `settle`, and before any block is written."""
        for key, versions in self._versions.items():
            content, folder = list(map(asdict, versions)), self._store.folder
            if content and content != read_if_whole(folder, _path_of(key)):
                folder.write_json(_path_of(key), content)

    def _choose(self, key: str, finding: Finding) -> tuple[str, str | None]:
        """The name of the version that the player is now, and how it differs from the one used last."""
        versions, now = self._versions[key], self._present(key, finding)
        change = now.change_from(versions[-1]) if versions else None
        matches = [version for version in versions if not now.change_from(version)]
        if not change and finding.replays is False:
            change, matches = "it plays differently", []
        elif not versions and self._stored[key] and not finding.replays:
            change = "they cannot be checked"

        if matches:
            versions.remove(match := matches[-1])
            sample = max(match.sample, now.sample, key=lambda play: len(play[0]) if play else 0)
            now = _Version(match.name, sample, match.constants | now.constants, match.files | now.files)
        elif change:
            now = replace(now, name=digest([version.name for version in versions], asdict(now)))
        versions.append(now)
        return now.name, change

    def _present(self, key: str, finding: Finding) -> _Version:
        task, folder = self._plan.players[key][1].task, self._plan.study.folder
        entry = task.spec.entry_point
        name = entry.rpartition(":")[2] if isinstance(entry, str) else getattr(entry, "__name__", "")
        constants = {_ENTRY_POINT: name} | as_text(task.constants)
        # A file that an earlier run read counts too: this one may have found it in memory.
        files = (task.files | finding.files).inputs(folder).union(*(version.files for version in self._versions[key]))
        sample = None if finding.sample is None else finding.sample.tolist()
        hashes = {name: found for name in sorted(files) if (found := self._hash_of(name))}
        return _Version("", sample, constants, hashes)

    def _as_version(self, key: str, name: str) -> Player:
        player = self._plan.players[key][1]
        return replace(player, later_settings=(*player.later_settings, ("version", name))) if name else player

    def _probe(self, key: str, blocks: Sequence[Block]) -> Probe:
        affordable = sum(block.steps for block in blocks) // _STEPS_FOR_ONE_PROBED
        # An environment need not last longer than the study asks.
        steps = min(max(affordable, _SHORTEST_PLAY), _LONGEST_PLAY, max(block.stream.tau for block in blocks))
        probe = Probe(key, steps, resets=any(not block.stream.resumes for block in blocks))
        return next(self._with_stored_visits(probe), probe)

    def _with_stored_visits(self, probe: Probe) -> Iterator[Probe]:
        starts = [block for block in self._stored[probe.player] if not (block.stream.resumes and block.first_visit)]
        for block in sorted(starts, key=lambda block: -block.stream.tau):
            with suppress(InputError):  # A damaged block is made again anyway.
                lengths = block.lengths()[: 1 if block.stream.resumes else None]
                steps = min(_SHORTEST_PLAY, block.stream.tau, lengths.max())
                visits = np.flatnonzero(lengths >= steps)
                places = (lengths.cumsum() - lengths)[visits, None] + np.arange(steps)
                plays = without_observations(self._store.read_block(block.name)[places])
                # Those with the most varied rewards show the most, where rewards are rare.
                chosen = np.argsort(-np.ptp(plays[..., 0], axis=1), kind="stable")[:2]
                seeds = [block.stream.seed_of_visit(block.first_visit + visit) for visit in visits[chosen].tolist()]
                yield replace(probe, stored_seeds=seeds, stored_play=plays[chosen])


def _path_of(fingerprint: str) -> str:
    return f"probes/{digest(_PROBE_REVISION, fingerprint)}.json"
