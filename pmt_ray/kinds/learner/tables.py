"""The tables of a learner run, from its stored trials. docs/reference/learner.md describes their columns."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from pmt_ray.agents.learners.protocol import Horizons
from pmt_ray.kinds.learner.cell import Cell, Point
from pmt_ray.kinds.learner.keys import SCORES, LearnerCell
from pmt_ray.kinds.learner.trial import Times, Trial

_CONTINUAL = ("myopic_gap", "forgetting", "forward_transfer")
_AS_STORED = ("tasks_visited", "visits", *(field.name for field in fields(Horizons)), "cut_episodes")
_OF_A_TRIAL = {"cell": "int64", "repeat": "int64"}
_CHECKPOINTS = {**_OF_A_TRIAL, "checkpoint": "int64", "step": "int64", "task": "int64", "task_name": "string"}
_CHECKPOINTS |= {"trained": "bool", **dict.fromkeys((*SCORES, "t_ret", "online_reward_rate"), "float64")}
_TUNING = {**_OF_A_TRIAL, "agent": "string", "settings": "string", **dict.fromkeys(SCORES, "float64")}
_TUNING |= {"diverged": "bool", "chosen": "bool"}


@dataclass(frozen=True)
class Finished:
    """A trial that has ended, with what it stored."""

    cell: int
    point: Point
    repeat: int
    trial: Trial
    stored: dict[str, Any]  # its life's summary
    times: Times

    @property
    def has_diverged(self) -> bool:
        return self.stored["diverged_at"] is not None

    def final(self, score: str) -> float:
        """The final policy's score, as a mean over all tasks. NaN if the learner diverged."""
        return math.nan if self.has_diverged else statistics.fmean(self.stored["checkpoints"][-1][score])


def judged_by(cell: Cell, alike: Sequence[Finished]) -> str:
    """The score to judge the cell by. `alike` are trials on the same tasks.

    By default it is the reward rate. But if each task paid the same at every step, all policies have one rate, and it
    is the episode return.
    """
    sound = [each for each in alike if not each.has_diverged]
    is_even = sound and all(it.stored["pays_evenly"] and not math.isnan(it.final("episode_return")) for it in sound)
    return cell.keys.judged_by or ("episode_return" if is_even else "reward_rate")


def tables_of(
    cells: Sequence[Cell], results: Sequence[Finished], tuning: Sequence[Finished]
) -> dict[str, pd.DataFrame]:
    scores = [judged_by(cell, [it for it in results if cells[it.cell].task_list is cell.task_list]) for cell in cells]
    rows = []
    checkpoints: list[dict[str, Any]] = []
    for each in results:
        rows.append(_result(cells[each.cell], each, scores[each.cell]))
        checkpoints += _checkpoints(cells[each.cell], each)
    winners = {each.cell: each.point for each in results}
    searched = [
        {"cell": each.cell, "repeat": each.repeat, **cells[each.cell].columns(each.point), **_outcome(each)}
        | {"chosen": each.point is winners[each.cell]}
        for each in tuning
    ]
    return {
        "results": LearnerCell.typed(pd.DataFrame(rows)).astype({"diverged_at": "float64", "policy": "string"}),
        "checkpoints": pd.DataFrame(checkpoints, columns=list(_CHECKPOINTS)).astype(_CHECKPOINTS),
        "tuning": pd.DataFrame(searched, columns=list(_TUNING)).astype(_TUNING),
    }


def _outcome(each: Finished) -> dict[str, Any]:
    return {name: each.final(name) for name in SCORES} | {"diverged": each.has_diverged}


def _result(cell: Cell, each: Finished, score: str) -> dict[str, Any]:
    stored = each.stored
    measures = dict.fromkeys(("online_reward_rate", *_CONTINUAL, "t_ret"), math.nan)
    if not each.has_diverged:
        measures |= {
            "online_reward_rate": stored["online_reward_rate"],
            **stored["measures"][score],
            "t_ret": each.times.along[-1],
        }
    return {
        "cell": each.cell,
        **cell.columns(each.point),
        "judged_by": score,
        "repeat": each.repeat,
        "learner_seed": each.trial.seed,
        **_outcome(each),
        "diverged_at": stored["diverged_at"],
        **measures,
        **{name: stored[name] for name in _AS_STORED},
        "policy": None if each.has_diverged else each.trial.policy,
    }


def _checkpoints(cell: Cell, each: Finished) -> Iterator[dict[str, Any]]:
    places = cell.keys.subset(cell.keys.seed, each.repeat)
    for number, (row, t_ret) in enumerate(zip(each.stored["checkpoints"], each.times.along, strict=True)):
        shared = {"cell": each.cell, "repeat": each.repeat, **row, "checkpoint": number, "t_ret": t_ret}
        for task, (place, label) in enumerate(zip(places, each.trial.course.labels, strict=True)):
            own = {"task": place, "task_name": label, "trained": row["task"] == task}
            yield shared | own | {name: row[name][task] for name in SCORES}
