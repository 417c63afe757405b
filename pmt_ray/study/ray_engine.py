"""The engine that spreads a study's work over Ray: rollouts on actors, and trials on Tune."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from pmt_ray.rollout.cluster import own_errors
from pmt_ray.rollout.dispatch import roll_out
from pmt_ray.rollout.jobs import Rollouts
from pmt_ray.rollout.process import call_on_one_thread
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine, OnProgress, Reports
from pmt_ray.study.trials import run_trials


@dataclass(frozen=True)
class RayEngine(Engine):
    workers: int

    def roll_out(self, rollouts: Rollouts, on_progress: OnProgress) -> None:
        roll_out(rollouts, self.workers, on_progress)

    def call_each(self, calls: Sequence[Callable[[], Any]], on_progress: OnProgress) -> None:
        task, waiting = ray.remote(call_on_one_thread).options(num_cpus=1), list(calls)
        running: list[ray.ObjectRef] = []
        with own_errors():
            while waiting or running:
                while waiting and len(running) < self.workers:
                    running.append(task.remote(waiting.pop()))
                finished, running = ray.wait(running)
                ray.get(finished)
                on_progress(len(calls) - len(waiting) - len(running))

    def run_trials(
        self, folder: Folder, configs: Sequence[dict[str, Any]], reports: Reports, on_progress: OnProgress, **tune: Any
    ) -> list[dict[str, Any]]:
        results: Any = run_trials(folder, configs, reports, self.workers, on_progress, **tune)
        return [result.metrics for result in sorted(results, key=lambda result: result.config["cell"])]
