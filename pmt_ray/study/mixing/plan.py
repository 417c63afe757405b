"""Everything that a study will do, worked out on the driver before any rollout."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pmt_ray.envs.tasks import Task, resolve_task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest, generator
from pmt_ray.policies.protocol import Agent, Loading
from pmt_ray.policies.sources import load_agent
from pmt_ray.rollout.jobs import Job, plan_jobs
from pmt_ray.rollout.layout import Block, Layout, PoolPlan, Role, Stream, TracePlan
from pmt_ray.rollout.store import Store
from pmt_ray.study.kinds import Study
from pmt_ray.study.mixing.cell import Cell
from pmt_ray.study.mixing.task_entry import TaskEntry


@dataclass(frozen=True)
class Repeat:
    """One seed of one cell."""

    tasks: list[int]  # its subset, as indices into the cell's tasks
    trace: Layout
    rate_trace: Layout


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    agents: list[Agent]  # for each of the cell's tasks
    repeats: list[Repeat]

    def columns(self) -> dict[str, Any]:
        """The cell's keys. One that was left to its default shows what that came to, if all its tasks agree."""
        columns = self.cell.columns()
        for key in ("actions", "reward", "sticky"):
            values = {agent.settings()[key] for agent in self.agents} - {None}
            columns[key] = values.pop() if len(values) == 1 else columns[key]
        steps = {agent.trained_steps for agent in self.agents}
        return columns | {"trained_steps": steps.pop() if len(steps) == 1 else None}


@dataclass(frozen=True)
class Plan:
    study: Study[Cell]
    cells: list[CellPlan]

    @cached_property
    def agents(self) -> dict[str, tuple[str, Agent]]:
        """Each agent with its task's label, by fingerprint."""
        return {
            agent.fingerprint: (label, agent)
            for planned in self.cells
            for label, agent in zip(planned.cell.task_labels(), planned.agents, strict=True)
        }

    @property
    def needs_gpu(self) -> bool:
        return any(agent.device == "cuda" for _, agent in self.agents.values())

    @cached_property
    def traces(self) -> list[Layout]:
        repeats = [repeat for planned in self.cells for repeat in planned.repeats]
        return list(dict.fromkeys(trace for repeat in repeats for trace in (repeat.trace, repeat.rate_trace)))

    @cached_property
    def blocks(self) -> list[Block]:
        return list(dict.fromkeys(block for trace in self.traces for blocks in trace.blocks() for block in blocks))

    def jobs_left(self, store: Store) -> list[Job]:
        stored = store.block_names()
        return plan_jobs(block for block in self.blocks if block.name not in stored)

    def traces_left(self, store: Store) -> list[Layout]:
        stored = store.trace_names()
        return [trace for trace in self.traces if trace.name not in stored]


def plan_study(study: Study[Cell]) -> Plan:
    loader = _AgentLoader(study.folder)
    cells = []
    for cell in study.cells:
        agents = [loader.load(entry, cell) for entry in cell.tasks]
        cells.append(CellPlan(cell, agents, list(_repeats(cell, agents))))
    plan = Plan(study, cells)
    _refuse_idle_settings(plan)
    return plan


def _refuse_idle_settings(plan: Plan) -> None:
    """Each of these applies to some agents only, and must not be taken to have worked where it applies to none."""
    cells, agents = plan.study.cells, [agent for _, agent in plan.agents.values()]
    if any(cell.reward == "clipped" or cell.sticky for cell in cells) and not any(a.task.game for a in agents):
        raise InputError("reward and sticky are settings of Atari games, and the study has none. Remove them.")
    if any(cell.device == "cuda" for cell in cells) and not plan.needs_gpu:
        raise InputError("device: only a CnnPolicy, or a python: factory that takes device, can use cuda. Remove it.")


def _repeats(cell: Cell, agents: list[Agent]) -> Iterator[Repeat]:
    seen: Counter[str] = Counter()
    identities: list[tuple[str, str, int]] = []
    for agent in agents:
        identities.append((agent.fingerprint, agent.task.spec.id, seen[agent.task.spec.id]))
        seen[agent.task.spec.id] += 1

    def trace(tasks: list[int], repeat: int, role: Role) -> Layout:
        resumes = cell.on_return == "resume"
        streams = tuple(Stream(*identities[task], cell.seed, repeat, role, cell.tau, resumes) for task in tasks)
        if role == "pool":
            return PoolPlan(streams, (cell.pool,) * len(tasks))
        return TracePlan(streams, cell.switching, cell.horizon, cell.num_starts if role == "starts" else 0)

    for repeat in range(cell.seeds):
        # A seed's subsets are nested, so that growing num_tasks only adds tasks.
        tasks = sorted(generator(cell.seed, "subset", repeat).permutation(len(agents))[: cell.size].tolist())
        measured = trace(tasks, repeat, "starts" if cell.method == "direct" else "pool")
        is_rate_apart = cell.method == "direct" and cell.rate_from == "independent"
        yield Repeat(tasks, measured, trace(tasks, repeat, "rate") if is_rate_apart else measured)


class _AgentLoader:
    """Makes each task and reads each policy once, however many cells use them."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._tasks: dict[str, Task] = {}
        self._agents: dict[tuple[str, str, Loading], Agent] = {}

    def load(self, entry: TaskEntry, cell: Cell) -> Agent:
        scoring = (entry.reward_scale, cell.reward, cell.sticky)
        key, source = digest(entry.env, entry.kwargs, scoring), entry.policy or cell.policy
        zoo_dir = self._folder / cell.zoo_dir.expanduser() if cell.zoo_dir else None
        loading = Loading(self._folder, zoo_dir, cell.actions, cell.device, cell.trust)
        try:
            if key not in self._tasks:
                self._tasks[key] = resolve_task(entry.env, entry.kwargs, self._folder, *scoring)
        except InputError as error:
            raise InputError(f"tasks: {error}") from error
        try:
            if (key, source, loading) not in self._agents:
                self._agents[key, source, loading] = load_agent(source, self._tasks[key], loading)
        except InputError as error:
            raise InputError(f"policy: {error}") from error
        return self._agents[key, source, loading]
