"""A *search* is one agent in one world: trials of its grid on the tuning seeds, then its best on the reporting seeds.

A *life* is one learner's run on one seed. A *rung* is a number of steps at which a trial reports its score.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from pmt_ray.agents.tabular.best_rate import best_rate
from pmt_ray.agents.tabular.catalogue import make_built_in
from pmt_ray.agents.tabular.life import Life
from pmt_ray.agents.tabular.own import OwnAgent
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.kinds.tabular.keys import MEASURES, SEARCH_KEYS, TabularCell
from pmt_ray.storage import Folder
from pmt_ray.study.agents import AgentEntry
from pmt_ray.study.cache import path_of, read_if_whole, read_or_compute

_LEARNER_REVISION = 1
# A trial reports, and ASHA may stop it, at these fractions of its steps.
RUNGS = (8, 4, 2, 1)
_CURVE_POINTS = 20  # evenly spaced, and as many again in geometric steps

Score = dict[str, float]


@dataclass(frozen=True)
class Search:
    cell: TabularCell  # the first that it serves. The others differ in `steps` alone
    agent: AgentEntry
    own: OwnAgent | None
    horizons: tuple[int, ...] = ()  # the study's `steps`, rising. A shorter life is the beginning of a longer one

    @property
    def steps(self) -> int:
        return self.horizons[-1]

    def columns(self) -> dict[str, Any]:
        names = {"agent": self.agent.name, "algorithm": self.agent.algorithm}
        shared = {key: value for key, value in self.cell.columns().items() if key in SEARCH_KEYS}
        last = {"tuning_steps": self.steps, "scheduler": shared.pop("scheduler")}
        return {"env": _env_name(self.cell.env), **self.cell.env.columns(), **names, **shared, **last}

    def trial_path(self, settings: dict[str, Any]) -> str:
        return self._path(settings, "tuning", self.cell.tuning_seeds, self.steps)

    def life_path(self, settings: dict[str, Any], repeat: int) -> str:
        return self._path(settings, "reporting", repeat, self.horizons)

    def trial(self, folder: Folder, settings: dict[str, Any]) -> Iterator[Score]:
        """The mean score over the tuning seeds at each rung. Each is stored first, as the trial may be stopped."""
        path, began = self.trial_path(settings), time.process_time()
        lives: dict[int, Life] = {}
        scores = (read_if_whole(folder, path) or {"scores": []})["scores"]
        for rung, steps in enumerate(sorted({-(-self.steps // share) for share in RUNGS})):
            if rung == len(scores):
                # Negative repeats are never reporting seeds, however many of those there are.
                lives = lives or {repeat: self._life(settings, repeat) for repeat in range(-self.cell.tuning_seeds, 0)}
                each = [self._score(life, repeat, steps) for repeat, life in lives.items()]
                scores.append(mean_score(each))
                folder.write_json(path, {"scores": scores, "cpu_seconds": time.process_time() - began})
            yield scores[rung]

    def curve(self, folder: Folder, settings: dict[str, Any], repeat: int) -> dict[str, Any]:
        """A reporting seed's `scores` as its life goes on, and the `cpu_seconds` that they took."""

        def compute() -> dict[str, Any]:
            began, life = time.process_time(), self._life(settings, repeat)
            scores = [self._score(life, repeat, steps) for steps in self._curve_steps()]
            return {"scores": scores, "cpu_seconds": time.process_time() - began}

        return read_or_compute(folder, self.life_path(settings, repeat), compute)

    def _curve_steps(self) -> list[int]:
        even = np.linspace(0, self.steps, _CURVE_POINTS + 1)[1:]
        early = np.geomspace(self.steps / 100, self.steps, _CURVE_POINTS + 1)
        return sorted({*self.horizons, *(max(1, round(steps)) for steps in (*even, *early[early < even[2]]))})

    def _path(self, settings: dict[str, Any], *rest: Any) -> str:
        algorithm = self.own.fingerprint if self.own else self.agent.algorithm
        later = self.cell.later_settings()
        return path_of(
            _LEARNER_REVISION, "tabular", self.cell.env.columns(), algorithm, settings, self.cell.seed, *rest, *later
        )

    def _life(self, settings: dict[str, Any], repeat: int) -> Life:
        make = partial(self.own.make, settings) if self.own else partial(make_built_in, self.agent.algorithm, settings)
        return Life(self.cell.env, make, self.steps, self.cell.seed, repeat)

    def _score(self, life: Life, repeat: int, steps: int) -> Score:
        life.run_to(steps)
        rate, best = life.reward / steps, best_rate(self.cell.env, self.cell.seed, repeat)
        regrets = {"regret": best - rate, "paper_regret": life.paper_ideal / steps - rate}
        return {"steps": steps, "optimal_rate": best, "reward_rate": rate, **regrets}


def mean_score(scores: Sequence[Score]) -> Score:
    return {"steps": scores[0]["steps"]} | {key: fmean(score[key] for score in scores) for key in MEASURES}


def _env_name(env: GridSpec) -> str:
    """For example "bottleneck 5x5, 4 rooms, cycle"."""
    parts = [f"{env.family} {env.size}x{env.size}"]
    if env.family != "spatial":
        parts.append(f"{env.rooms} room{'s' * (env.rooms != 1)}")
        parts.append(str(env.switching) if env.exponent is None else f"exponent {env.exponent:.10g}")
    return ", ".join(parts)
