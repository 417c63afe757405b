"""A trial is one life. It is saved at each checkpoint, so that it can go on after a kill, and stored when it ends."""

import math
import pickle
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pmt_ray.agents.learners.protocol import Algorithm
from pmt_ray.envs.constants import Constants, adopt
from pmt_ray.hashing import seed_sequence, values_of
from pmt_ray.kinds.learner.evaluation import FINAL_EFFORT, Evaluator, Played
from pmt_ray.kinds.learner.keys import SCORES
from pmt_ray.kinds.learner.life import Course, Life
from pmt_ray.mixing.episode_times import t_ret_of_episodes
from pmt_ray.mixing.problem import Problem
from pmt_ray.policies.protocol import Loading
from pmt_ray.rollout.generators import generators_with, present_states, seed_generators, set_states
from pmt_ray.storage import DamagedError, Folder, as_parquet
from pmt_ray.study.cache import path_of, read_or_compute

# Raise this with any change to t_ret alone, so that it is worked out again from the stored episodes.
_T_RET_REVISION = 1
_PIECE_BYTES = 1 << 26


class Times(NamedTuple):
    along: list[float]  # t_ret at each checkpoint
    # The last one again, from each quarter of its episodes. They differ from it if the episodes are too few.
    of_quarters: list[float]


@dataclass(frozen=True)
class Trial:
    name: str  # a hash of all that decides its life. `problem` decides only its t_ret
    course: Course
    algorithm: Algorithm
    settings: Mapping[str, Any]
    seed: int
    loading: Loading
    evaluation_steps: int
    constants: Constants  # of the user's code, as the driver has them
    problem: Problem

    @property
    def path(self) -> str:
        return f"cells/{self.name}.json"

    @property
    def policy(self) -> str:
        """The trained policy's source, as `policy:` takes it, with a path from the run's folder."""
        return self.algorithm.source_of(self._own("policy"))

    def stored(self, folder: Folder) -> tuple[dict[str, Any], Times] | None:
        """Its life's summary and its times. None if it has not ended, or if its t_ret needs episodes that are lost."""
        with suppress(FileNotFoundError, DamagedError):
            return folder.read_json(self.path), self.times(folder)
        return None

    def reports(self, folder: Folder) -> Iterator[dict[str, Any]]:
        """A report for each checkpoint, from the first. The learner is trained unless its life is stored."""
        if found := self.stored(folder):
            stored, times = found
            yield from map(self._report, stored["checkpoints"], times.along)
        else:
            yield from self._live(folder)
            stored = folder.read_json(self.path)
        if stored["diverged_at"] is not None:
            yield self._report(_after_divergence(stored, len(self.course.tasks)), math.nan) | {"diverged": True}

    def times(self, folder: Folder) -> Times:
        """A finished trial's t_ret at each checkpoint, from the cache or from its stored episodes."""

        def from_stored_episodes() -> Times:
            stored = folder.read_table(self._own("episodes.parquet"))["tasks"].to_pylist()
            played = [[Played(*map(np.array, task.values())) for task in tasks] for tasks in stored]
            return Times(list(map(self._t_ret, played)), self._of_quarters(played))

        return Times(*read_or_compute(folder, self._times_path, from_stored_episodes))

    def episode_lengths(self, folder: Folder) -> NDArray[np.float64] | None:
        """The mean length of a finished trial's evaluated episodes, by checkpoint and task. None if they are lost."""
        with suppress(FileNotFoundError, DamagedError):
            stored = folder.read_table(self._own("episodes.parquet"))["tasks"]
            return np.array([[np.mean(task["lengths"].as_py()) for task in tasks.values] for tasks in stored])
        return None

    def new_life(self) -> Life:
        adopt(self.constants)
        seed_generators(generators_with({}), [seed_sequence(self.seed, "training")])
        return Life(self.course, self.algorithm, self.settings, self.seed)

    def evaluator(self) -> Evaluator:
        return Evaluator(self.course.tasks, self.course.labels, self.loading, self.evaluation_steps, self.seed)

    def _live(self, folder: Folder) -> Iterator[dict[str, Any]]:
        life, states = self._saved_life(folder) or (self.new_life(), present_states(generators_with({})))
        times: list[float] = []
        with closing(life), closing(self.evaluator()) as evaluator:
            while not life.is_over:
                set_states(generators_with({}), states)
                life.go_on(evaluator)
                states, told = present_states(generators_with({})), len(times)
                with life.timing("evaluation"):
                    times += [self._t_ret(checkpoint.played) for checkpoint in life.checkpoints[told:]]
                if life.is_over:
                    self._store(folder, life, times)
                else:
                    self._save(folder, life, states)
                yield from map(self._report, (checkpoint.row() for checkpoint in life.checkpoints[told:]), times[told:])

    def _save(self, folder: Folder, life: Life, states: Mapping[str, Any]) -> None:
        """Store an unfinished life. Parquet compresses it and gives it a checksum, but takes no value over 2 GB."""
        content = memoryview(cloudpickle.dumps((life, states)))
        pieces = [content[at : at + _PIECE_BYTES] for at in range(0, len(content), _PIECE_BYTES)]
        table = pa.table({"pickle": pa.array(pieces, pa.large_binary())})
        options = {"row_group_size": 1, "use_dictionary": False, "write_statistics": False}
        folder.write(self._own("unfinished.parquet"), as_parquet(table, **options))

    def _saved_life(self, folder: Folder) -> tuple[Life, dict[str, Any]] | None:
        """An unfinished life and its generators' states. None if it is missing, damaged or cannot be unpickled."""
        with suppress(FileNotFoundError, DamagedError, ImportError, AttributeError, pickle.UnpicklingError):
            pieces = folder.read_table(self._own("unfinished.parquet"))["pickle"].to_pylist()
            adopt(self.constants)
            life, states = pickle.loads(b"".join(pieces))
            life.catch_up()
            return life, states
        return None

    def _store(self, folder: Folder, life: Life, times: list[float]) -> None:
        table = pa.table({"tasks": [list(map(vars, checkpoint.played)) for checkpoint in life.checkpoints]})
        policy = life.learner.files() if life.diverged_at is None else {}
        files = {f"policy/{name}": content for name, content in policy.items()}
        files["episodes.parquet"] = as_parquet(table)
        folder.write_together({self._own(name): content for name, content in files.items()})
        folder.write_json(self._times_path, Times(times, self._of_quarters([it.played for it in life.checkpoints])))
        folder.write_json(self.path, life.summary())  # last, as it marks the trial as finished
        folder.remove(self._own("unfinished.parquet"))

    def _own(self, name: str) -> str:
        return f"learners/{self.name}/{name}"

    @property
    def _times_path(self) -> str:
        return path_of(_T_RET_REVISION, "t_ret", self.name, values_of(self.problem))

    def _of_quarters(self, by_checkpoint: Sequence[Sequence[Played]]) -> list[float]:
        last = by_checkpoint[-1] if by_checkpoint else []
        has_enough = last and all(len(played.lengths) >= FINAL_EFFORT for played in last)
        return [self._t_ret(last, slice(first, None, FINAL_EFFORT)) for first in range(FINAL_EFFORT) if has_enough]

    def _t_ret(self, played: Sequence[Played], part: slice = slice(None)) -> float:
        episodes = [np.split(each.rewards, each.lengths.cumsum()[:-1])[part] for each in played]
        rules, seed = self.course.rules, seed_sequence(self.seed, "t_ret")
        return t_ret_of_episodes(episodes, rules.tau, rules.on_return == "resume", self.problem, seed)

    def _report(self, row: Mapping[str, Any], t_ret: float) -> dict[str, Any]:
        means = {name: statistics.fmean(row[name]) for name in SCORES}
        by_task = {f"task_{task}/{name}": value for name in SCORES for task, value in enumerate(row[name])}
        # TensorBoard takes timesteps_total for its horizontal axis.
        progress = {"timesteps_total": row["step"], "diverged": False}
        return {**progress, **means, "online_reward_rate": row["online_reward_rate"], "t_ret": t_ret, **by_task}


def _after_divergence(stored: Mapping[str, Any], tasks: int) -> dict[str, Any]:
    return {"step": stored["diverged_at"], "online_reward_rate": math.nan, **dict.fromkeys(SCORES, [math.nan] * tasks)}
