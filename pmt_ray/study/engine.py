"""An engine does a study's work. This one does it in the caller's process, and `RayEngine` spreads it over Ray."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder

if TYPE_CHECKING:  # It brings every simulator, which a trial of another kind should not wait for.
    from pmt_ray.rollout.jobs import Rollouts

# Given a trial's number, it yields what the trial reports, once or as it goes.
Reports = Callable[[int], Iterable[dict[str, Any]]]
OnProgress = Callable[[int], None]


class Engine:
    def roll_out(self, rollouts: "Rollouts", on_progress: OnProgress) -> None:
        rollouts.run_here(on_progress)

    def call_each(self, calls: Sequence[Callable[[], Any]], on_progress: OnProgress) -> None:
        for done, call in enumerate(calls, start=1):
            call()
            on_progress(done)

    def run_trials(
        self, folder: Folder, configs: Sequence[dict[str, Any]], reports: Reports, on_progress: OnProgress, **tune: Any
    ) -> list[dict[str, Any]]:
        """The last report of each trial. `tune` may give the `name`, `scheduler` and `searcher` of an experiment."""
        if "scheduler" in tune:
            raise InputError("scheduler: only a study that runs on Ray can have one. Remove it.")
        last = []
        for cell in range(len(configs)):
            last.append(list(reports(cell))[-1])
            on_progress(cell + 1)
        return last
