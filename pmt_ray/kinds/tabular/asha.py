"""ASHA, which stops a search's worse trials early.

Each search has its own, because regrets in different worlds, or of different agents, must not stop one another.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search import Searcher

from pmt_ray.kinds.tabular.search import RUNGS


class AshaForEachSearch(FIFOScheduler):
    """At each rung, a trial goes on if it is in the better half of those of its search that came before."""

    def __init__(self, steps_of_search: Mapping[int, int]):
        super().__init__()
        self._ashas = {
            number: ASHAScheduler(
                "steps", "regret", "min", max_t=steps, grace_period=max(1, steps // RUNGS[0]), reduction_factor=2
            )
            for number, steps in steps_of_search.items()
        }

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if asha := self._ashas.get(trial.config["search"]):
            asha.on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        asha = self._ashas.get(trial.config["search"])
        return asha.on_trial_result(tune_controller, trial, result) if asha else self.CONTINUE


class InTurn(Searcher):
    """Gives out a search's trials one after another, so that what ASHA has seen never depends on timing."""

    def __init__(self, configs: Sequence[dict[str, Any]]):
        super().__init__()
        self._queues: dict[int, deque[dict[str, Any]]] = {}
        self._running: dict[str, int] = {}
        for cell, config in enumerate(configs):
            self._queues.setdefault(config["search"], deque()).append({"cell": cell, **config})

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        for search, queue in self._queues.items():
            if queue and search not in self._running.values():
                self._running[trial_id] = search
                return queue.popleft()
        return None

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        del self._running[trial_id]
