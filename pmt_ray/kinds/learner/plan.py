"""A learner study's plan: a cell for each agent under each value of the keys, with its tasks and settings tried out."""

import copy
import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pmt_ray.agents.learners.catalogue import load_algorithm
from pmt_ray.agents.learners.users_code import UsersCode
from pmt_ray.envs.constants import as_text
from pmt_ray.envs.data_files import hashes_of, recording_files
from pmt_ray.envs.provenance import is_installed
from pmt_ray.envs.switching_env import tasks_of
from pmt_ray.envs.switching_keys import refuse_idle_atari_keys
from pmt_ray.envs.tasks import Task
from pmt_ray.envs.variant import Variant
from pmt_ray.errors import InputError, RunError
from pmt_ray.hashing import digest, seed_sequence
from pmt_ray.kinds.learner.cell import Cell, Point, TaskList
from pmt_ray.kinds.learner.keys import LearnerCell
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.sampling import UniformPolicy
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.undisturbed import undisturbed
from pmt_ray.silence import named_if_slow
from pmt_ray.study.agents import AgentEntry
from pmt_ray.study.file import Study

_STEPS_TRIED = 64


@dataclass(frozen=True)
class Plan:
    study: Study[LearnerCell]
    cells: list[Cell]


def plan_study(study: Study[LearnerCell]) -> Plan:
    task_lists: dict[str, TaskList] = {}
    agents: dict[tuple[str, str], Cell] = {}
    cells: dict[str, Cell] = {}
    for keys in study.cells:
        entries = [task.model_dump() for task in keys.tasks]
        tasks = digest(entries, keys.reward, keys.sticky, keys.observe_task, keys.signal)
        if tasks not in task_lists:
            task_lists[tasks] = _task_list(keys, study.folder)
        for agent in keys.agents:
            if (tasks, repr(agent)) not in agents:
                agents[tasks, repr(agent)] = _tried(keys, agent, task_lists[tasks], study.folder)
            cell = replace(agents[tasks, repr(agent)], keys=keys)
            # An entry of `include` that adds an agent repeats the others.
            if cells.setdefault(digest(keys.columns(), agent.name), cell).agent != agent:
                raise InputError(f"include: {agent.name} has two sets of settings. Give each a name of its own.")
    _refuse_idle_keys(list(cells.values()))
    return Plan(study, list(cells.values()))


def _refuse_idle_keys(cells: list[Cell]) -> None:
    if any(cell.keys.actions for cell in cells) and not any(cell.points[0].usual_actions for cell in cells):
        raise InputError("actions: a python: learner's own policy() decides how it acts. Remove this key.")
    has_a_game = any(task.game for cell in cells for task in cell.task_list.tasks)
    refuse_idle_atari_keys((cell.keys for cell in cells), has_a_game)


def _task_list(keys: LearnerCell, folder: Path) -> TaskList:
    try:
        with named_if_slow("Making the tasks"), undisturbed([]):
            tasks = tasks_of(keys, folder)
            return TaskList(tasks, list(map(partial(_fingerprint, folder), tasks, keys.task_labels())))
    except InputError as error:
        raise InputError(f"tasks: {error}") from error


def _fingerprint(folder: Path, task: Task, label: str) -> str:
    """A hash of the task, with the constants and the files that it reads.

    It is reset, since it may first read its data then. A variant takes some steps too, which shows a missing signal.
    """
    shard = Shard(Player(task, UniformPolicy(task.action_space), "random"), label)
    with recording_files() as used, closing(shard):
        lanes = shard.reset([seed_sequence(0)])
        if task.variant != Variant():
            shard.advance(lanes, _STEPS_TRIED)
    entry = task.spec.entry_point
    name = entry if isinstance(entry, str) else getattr(entry, "__name__", "")
    return digest(task.fingerprint, name, as_text(task.constants), hashes_of(task.files | used, folder))


def _tried(keys: LearnerCell, agent: AgentEntry, task_list: TaskList, folder: Path) -> Cell:
    """The agent's cell. Each point is made and takes a step, so that most mistakes show before Ray starts."""
    with _blamed(agent, {}):
        algorithm = load_algorithm(agent.algorithm, of_algorithm := UsersCode(folder))
    cell = Cell(keys, agent, algorithm, [], task_list, folder)
    for written in agent.grid:
        with _blamed(agent, written), undisturbed([]):
            settings = (code := copy.copy(of_algorithm)).with_objects(written)
            point = Point(written, settings, code.constants, algorithm.count_envs(settings))
            trial = cell.trial(point, 0)
            with recording_files() as used, closing(trial.new_life()) as life:
                player = life.learner.frozen()(trial.course.tasks[0], Loading(folder))
            with closing(Shard(player, trial.course.labels[0])) as shard:
                shard.advance(shard.reset([seed_sequence(0)]), 1)
            fingerprint, is_compiled = code.fingerprint(used), isinstance(player.policy, Actor)
            cell.points.append(replace(point, code=fingerprint, is_compiled=is_compiled, usual_actions=player.actions))
    return cell


@contextmanager
def _blamed(agent: AgentEntry, written: Mapping[str, Any]) -> Iterator[None]:
    """A context that turns any error into an InputError that names the agent, its settings and the user's line."""
    try:
        yield
    except Exception as error:  # The user's code, or a library that is given their settings, may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not is_installed(Path(frame.filename)) and frame.filename[0] != "<"]
        is_ours = isinstance(error, ValueError | RunError) and "pmt_ray" in Path(frames[-1].filename).parts
        cause = str(error) if is_ours else f"{agent.algorithm} could not be made: {type(error).__name__}: {error}"
        where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs and not is_ours else ""
        given = f" with {json.dumps(written, ensure_ascii=False)}" if len(agent.grid) > 1 and written else ""
        raise InputError(f"agents: {agent.name}{given}: {cause}{where}") from error
