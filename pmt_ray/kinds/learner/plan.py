"""A learner study's plan: a cell for each agent under each value of the keys, and the trials of each."""

import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from pmt_ray.agents.learners.catalogue import load_algorithm, with_objects
from pmt_ray.agents.learners.own import OwnAlgorithm
from pmt_ray.agents.learners.protocol import Algorithm
from pmt_ray.envs.constants import as_text
from pmt_ray.envs.data_files import hash_of_input, recording_files
from pmt_ray.envs.provenance import is_installed
from pmt_ray.envs.switcher import Rules
from pmt_ray.envs.switching_env import tasks_of
from pmt_ray.envs.switching_keys import refuse_idle_atari_keys
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError, RunError
from pmt_ray.hashing import digest, generator, seed_sequence
from pmt_ray.kinds.learner.evaluation import FEWEST_LANES, FINAL_EFFORT, guess_episode_steps
from pmt_ray.kinds.learner.keys import LearnerCell
from pmt_ray.kinds.learner.life import Course
from pmt_ray.kinds.learner.trial import Trial
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.sampling import UniformPolicy
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.undisturbed import undisturbed
from pmt_ray.silence import named_if_slow
from pmt_ray.study.agents import AgentEntry
from pmt_ray.study.file import Study

# Raise this with any change to the numbers, so that stored trials are not reused.
_REVISION = 1
_USUAL_CHECKPOINTS, _FEWEST_CHECKPOINTS = 20, 5
# Beside the checkpoints: the untrained policy, each task's first and last visits, and the final policy's extra effort.
_MORE_EVALUATIONS = 2 + FINAL_EFFORT
# Steps of evaluation for each step of training, by whether the policy is a network that acts in compiled batches.
_EVALUATED_SHARE = {True: 1 / 2, False: 1 / 10}


@dataclass(frozen=True)
class TaskList:
    """A cell's tasks, made once however many cells have them."""

    tasks: list[Task]
    fingerprints: list[str]  # with the constants and the files that each reads


@dataclass(frozen=True)
class Point:
    """One value for each of an agent's settings."""

    written: dict[str, Any]
    settings: dict[str, Any]  # with objects in place of their names
    fingerprint: str
    count_envs: int
    # Of its frozen policies, as a trial of them shows.
    is_compiled: bool = False
    usual_actions: str | None = None


@dataclass(frozen=True)
class Cell:
    keys: LearnerCell
    agent: AgentEntry
    algorithm: Algorithm
    points: list[Point]
    task_list: TaskList
    folder: Path

    @property
    def tuning_repeats(self) -> range:
        """Negative repeats are never reported, however many seeds there are."""
        return range(-self.keys.tuning_seeds if len(self.points) > 1 else 0, 0)

    def columns(self, point: Point) -> dict[str, Any]:
        """A key that was left to its default shows what that came to."""
        keys, first = self.keys, self.task_list.tasks[0]
        actions = point.usual_actions and (keys.actions or point.usual_actions)
        defaults = {"checkpoints": self._checkpoints, "evaluation_steps": self._evaluation_steps(point)}
        agent = {"agent": self.agent.name, "algorithm": self.agent.algorithm, "n_envs": point.count_envs}
        settings = {"settings": json.dumps(point.written, ensure_ascii=False), "actions": actions}
        return keys.columns() | defaults | {"reward": first.reward, "sticky": first.sticky} | agent | settings

    def trial(self, point: Point, repeat: int) -> Trial:
        """A repeat has the same seeds in every cell, so that cells can be compared seed by seed."""
        keys, places, labels = self.keys, self.keys.subset(self.keys.seed, repeat), self.keys.task_labels()
        seed, schedule_seed = generator(keys.seed, "learner", repeat).integers(2**30, size=2).tolist()
        rules = Rules(keys.tau, keys.switching, keys.on_return, schedule_seed)
        tasks = [self.task_list.tasks[place] for place in places]
        course = Course(tasks, [labels[place] for place in places], rules, keys.steps, self._checkpoints)
        evaluation = self._evaluation_steps(point), self.columns(point)["actions"]
        met = [self.task_list.fingerprints[place] for place in places], astuple(rules), keys.steps, self._checkpoints
        name = digest(
            _REVISION, "learner", point.fingerprint, seed, *met, *evaluation, *keys.later_settings("rollouts")
        )
        constants = dict(self.algorithm.constants) if isinstance(self.algorithm, OwnAlgorithm) else {}
        for task in tasks:
            constants |= task.constants
        made = self.algorithm, point.settings, seed
        return Trial(name, course, *made, self._loading, evaluation[0], constants, keys.problem)

    @property
    def _loading(self) -> Loading:
        return Loading(self.folder, actions=self.keys.actions)

    @property
    def _checkpoints(self) -> int:
        """Fewer where even the least evaluation, of two episodes a task, would take more steps than training."""
        least = FEWEST_LANES * self.keys.size * max(map(guess_episode_steps, self.task_list.tasks))
        affordable = self.keys.steps // least - _MORE_EVALUATIONS
        return self.keys.checkpoints or min(max(affordable, _FEWEST_CHECKPOINTS), _USUAL_CHECKPOINTS)

    def _evaluation_steps(self, point: Point) -> int:
        in_all = self.keys.steps * _EVALUATED_SHARE[point.is_compiled]
        usual = int(in_all / (self.keys.size * (self._checkpoints + _MORE_EVALUATIONS)))
        return self.keys.evaluation_steps or max(1, usual)


@dataclass(frozen=True)
class Plan:
    study: Study[LearnerCell]
    cells: list[Cell]


def plan_study(study: Study[LearnerCell]) -> Plan:
    task_lists: dict[str, TaskList] = {}
    agents: dict[tuple[str, str], Cell] = {}
    cells: dict[str, Cell] = {}
    for keys in study.cells:
        tasks = digest([task.model_dump() for task in keys.tasks], keys.reward, keys.sticky, keys.observe_task)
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
            return TaskList(
                tasks, [_fingerprint(*each, folder) for each in zip(tasks, keys.task_labels(), strict=True)]
            )
    except InputError as error:
        raise InputError(f"tasks: {error}") from error


def _fingerprint(task: Task, label: str, folder: Path) -> str:
    """A task may first read its data when it is reset."""
    shard = Shard(Player(task, UniformPolicy(task.action_space), "random"), label)
    with recording_files() as used, closing(shard):
        shard.reset([seed_sequence(0)])
    files = {name: hash_of_input(name, folder) for name in (task.files | used).inputs(folder)}
    entry = task.spec.entry_point
    return digest(
        task.fingerprint,
        entry if isinstance(entry, str) else getattr(entry, "__name__", ""),
        as_text(task.constants),
        files,
    )


def _tried(keys: LearnerCell, agent: AgentEntry, task_list: TaskList, folder: Path) -> Cell:
    """Each point of the grid is made, frozen and pickled, so that most mistakes show before Ray starts."""
    with _blamed(agent, {}):
        algorithm = load_algorithm(agent.algorithm, folder)
    cell = Cell(keys, agent, algorithm, [], task_list, folder)
    for written in agent.grid:
        with _blamed(agent, written), undisturbed([]):
            code: dict[str, Any] = {}
            settings = with_objects(written, folder, code)
            point = Point(
                written, settings, digest(algorithm.fingerprint, written, code), algorithm.count_envs(settings)
            )
            with closing((trial := cell.trial(point, 0)).new_life()) as life:
                player = life.learner.frozen()(trial.course.tasks[0], Loading(folder))
                _check_pickle(life)
            cell.points.append(
                replace(point, is_compiled=isinstance(player.policy, Actor), usual_actions=player.actions)
            )
    return cell


def _check_pickle(life: object) -> None:
    try:
        cloudpickle.dumps(life)
    except Exception as error:  # Each kind of handle refuses in its own way.
        raise ValueError(
            f"it cannot be pickled ({error}), so it could not be saved at a checkpoint. Leave open files and the like "
            "out of it, or give it a __getstate__."
        ) from error


@contextmanager
def _blamed(agent: AgentEntry, written: Mapping[str, Any]) -> Iterator[None]:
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
