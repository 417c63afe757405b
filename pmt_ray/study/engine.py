"""An engine does a study's work and shows its progress. This one works in the caller's process, without Ray."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder
from pmt_ray.study.progress import show_progress

if TYPE_CHECKING:  # It brings every simulator, which a trial of another kind should not wait for.
    from pmt_ray.rollout.jobs import Rollouts

Row = dict[str, Any]
# Given a trial's number, it yields what the trial reports, once or as it goes.
Reports = Callable[[int], Iterable[Row]]


@dataclass(frozen=True)
class Engine:
    folder: Folder  # of the run
    console: Console

    def say(self, text: str) -> None:
        self.console.out(text, highlight=False)

    def roll_out(self, rollouts: "Rollouts") -> None:
        with show_progress(self.console, "Rollouts", rollouts.steps, "steps") as on_progress:
            rollouts.run_here(on_progress)

    def call_each(self, title: str, calls: Sequence[Callable[[], Any]], unit: str) -> None:
        with show_progress(self.console, title, len(calls), unit) as on_progress:
            for done, call in enumerate(calls, start=1):
                call()
                on_progress(done)

    def run_trials(self, title: str, configs: Sequence[Row], reports: Reports, unit: str, **tune: Any) -> list[Row]:
        """The last report of each trial. `tune` may give the `name`, `scheduler` and `searcher` of an experiment."""
        if "scheduler" in tune:
            raise InputError("scheduler: only a study that runs on Ray can have one. Remove it.")
        last = []
        with show_progress(self.console, title, len(configs), unit) as on_progress:
            for cell in range(len(configs)):
                last.append(list(reports(cell))[-1])
                on_progress(cell + 1)
        return last
