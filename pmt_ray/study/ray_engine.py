"""The engine that spreads a study's work over Ray: rollouts on actors, and trials on Tune."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

from pmt_ray.rollout.dispatch import Dispatcher
from pmt_ray.rollout.jobs import Players
from pmt_ray.study.engine import Crew, Engine, Reports, Row


@dataclass(frozen=True)
class RayEngine(Engine):
    workers: int
    meanwhile: Callable[[], None] = lambda: None  # the driver's own work, for when it would wait for a trial's process

    def crew(self, players: Players) -> AbstractContextManager[Crew]:
        return closing(Dispatcher(players, self.workers, self._load_ahead))

    def _load_ahead(self) -> None:
        from pmt_ray.study.trials import load_tensorboard_writer

        load_tensorboard_writer()
        self.meanwhile()

    def run_trials(self, title: str, configs: Sequence[Row], reports: Reports, unit: str, **tune: Any) -> list[Row]:
        from pmt_ray.study.trials import run_trials  # Rollouts should not wait for Tune's import.

        with self.progress(title, len(configs), unit) as on_progress:
            results: Any = run_trials(
                self.folder, configs, reports, self.workers, on_progress, meanwhile=self.meanwhile, **tune
            )
        return [result.metrics for result in sorted(results, key=lambda result: result.config["cell"])]
