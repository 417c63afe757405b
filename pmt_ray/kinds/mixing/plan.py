"""A mixing study's plan, which says what to roll out before any step is taken.

A *player* is a task with a policy loaded for it. A *trace* is the rewards that one seed of a cell is measured on, and
is stored in *blocks* of visits, which cells may share.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pmt_ray.envs.switching_keys import refuse_idle_atari_keys
from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.players import PlayerLoader
from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.jobs import Job, plan_jobs
from pmt_ray.rollout.layout import Block, Layout, PoolPlan, Role, Stream, TracePlan
from pmt_ray.rollout.store import Store
from pmt_ray.study.file import Study

_LONGEST_EPISODE = 10**5


@dataclass(frozen=True)
class Repeat:
    """One seed of one cell."""

    tasks: list[int]  # its subset, as indices into the cell's tasks
    trace: Layout
    rate_trace: Layout


@dataclass(frozen=True)
class CellPlan:
    cell: MixingCell
    players: list[Player]  # for each of the cell's tasks
    repeats: list[Repeat]

    def columns(self) -> dict[str, Any]:
        """The cell's keys. One that was left to its default shows what that came to, if all its tasks agree."""
        columns = self.cell.columns()
        for key in ("actions", "reward", "sticky"):
            values = {player.settings()[key] for player in self.players} - {None}
            columns[key] = values.pop() if len(values) == 1 else columns[key]
        steps = {player.trained_steps for player in self.players}
        return columns | {"trained_steps": steps.pop() if len(steps) == 1 else None}


@dataclass(frozen=True)
class Plan:
    study: Study[MixingCell]
    cells: list[CellPlan]

    @cached_property
    def players(self) -> dict[str, tuple[str, Player]]:
        """Each player with its task's label, by fingerprint."""
        return {
            player.fingerprint: (label, player)
            for planned in self.cells
            for label, player in zip(planned.cell.task_labels(), planned.players, strict=True)
        }

    @cached_property
    def traces(self) -> list[Layout]:
        repeats = [repeat for planned in self.cells for repeat in planned.repeats]
        return list(dict.fromkeys(trace for repeat in repeats for trace in (repeat.trace, repeat.rate_trace)))

    @cached_property
    def blocks(self) -> list[Block]:
        return list(dict.fromkeys(block for trace in self.traces for blocks in trace.blocks() for block in blocks))

    def with_players(self, players: Mapping[str, Player]) -> "Plan":
        """The first round's plan, with others in place of the players that have these fingerprints."""
        if all(player is self.players[key][1] for key, player in players.items()):
            return self
        cells = []
        for planned in self.cells:
            own = [players.get(player.fingerprint, player) for player in planned.players]
            cells.append(CellPlan(planned.cell, own, list(_repeats(planned.cell, own))))
        return Plan(self.study, cells)

    def jobs_left(self, store: Store) -> list[Job]:
        stored = store.block_names()
        return plan_jobs(block for block in self.blocks if block.name not in stored)

    def traces_left(self, store: Store) -> list[Layout]:
        stored = store.trace_names()
        return [trace for trace in self.traces if trace.name not in stored]


def plan_study(study: Study[MixingCell]) -> Plan:
    loader = PlayerLoader(study.folder)
    cells = []
    for cell in study.cells:
        players = [loader.load(place, cell) for place in range(len(cell.tasks))]
        cells.append(CellPlan(cell, players, list(_repeats(cell, players))))
    plan = Plan(study, cells)
    _refuse_idle_settings(plan)
    return plan


def _refuse_idle_settings(plan: Plan) -> None:
    """Each of these applies to some players only, and must not be taken to have worked where it applies to none."""
    cells, players = plan.study.cells, [player for _, player in plan.players.values()]
    refuse_idle_atari_keys(cells, any(player.task.game for player in players))
    if any(cell.device == "cuda" for cell in cells) and not any(player.device == "cuda" for player in players):
        raise InputError("device: only a CnnPolicy, or a python: factory that takes device, can use cuda. Remove it.")


def _first_visits(cell: MixingCell, player: Player) -> int:
    """The visits in a task's first pool.

    Under `resume` they must reach the end of an episode, to show that the task has episodes. A huge time limit is
    taken to mean that it has none.
    """
    limit = player.task.time_limit or 0
    return max(cell.first_pool, math.ceil(limit / cell.tau) if cell.resumes and limit <= _LONGEST_EPISODE else 0)


def _repeats(cell: MixingCell, players: list[Player]) -> Iterator[Repeat]:
    seen: Counter[str] = Counter()
    identities: list[tuple[str, str, int]] = []
    for player in players:
        identities.append((player.fingerprint, player.task.spec.id, seen[player.task.spec.id]))
        seen[player.task.spec.id] += 1

    def trace(tasks: list[int], repeat: int, role: Role) -> Layout:
        # A pool's visits are all of one length, and are cut to geometric lengths as they are stitched.
        visits = cell.visit_steps, cell.resumes, cell.problem.is_geometric and role != "pool"
        streams = tuple(Stream(*identities[task], cell.seed, repeat, role, *visits) for task in tasks)
        if role == "pool":
            return PoolPlan(streams, tuple(_first_visits(cell, players[task]) for task in tasks))
        return TracePlan(streams, cell.switching, cell.horizon, cell.num_starts if role == "starts" else 0)

    for repeat in range(cell.seeds):
        tasks = cell.subset(cell.seed, repeat)
        measured = trace(tasks, repeat, "starts" if cell.method == "direct" else "pool")
        is_rate_apart = cell.method == "direct" and cell.rate_from == "independent"
        yield Repeat(tasks, measured, trace(tasks, repeat, "rate") if is_rate_apart else measured)
