"""An *engine* does a study's work and shows its progress. This one works in the caller's process, without Ray.

The work is of two sorts. Probes and rollouts go to a *crew*, which holds environments and policies. A *trial* is a
function that reports rows of numbers, and usually computes one cell.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder
from pmt_ray.study.progress import OnProgress, show_progress

if TYPE_CHECKING:  # It brings every simulator, which a trial of another kind should not wait for.
    from pmt_ray.rollout.jobs import OnRollouts, Players, Rollouts
    from pmt_ray.rollout.probe import Finding, Probe

Row = dict[str, Any]
# Given a trial's number, it yields what the trial reports, once or as it goes.
Reports = Callable[[int], Iterable[Row]]


class Crew(Protocol):
    """What probes the players and rolls them out: `InThisProcess`, or a `Dispatcher` with its Ray workers."""

    def probe(self, probes: Sequence["Probe"], players: "Players", steps_to_come: int) -> list["Finding"]: ...

    def roll_out(self, rollouts: "Rollouts", on_progress: "OnRollouts") -> None: ...

    def call_each(self, calls: Sequence[Callable[[], object]], on_progress: Callable[[int], None]) -> None: ...


@dataclass(frozen=True)
class Engine:
    folder: Folder  # of the run
    console: Console

    def say(self, text: str) -> None:
        self.console.out(text, highlight=False)

    def progress(self, title: str, total: int, unit: str) -> AbstractContextManager[OnProgress]:
        return show_progress(self.console, title, total, unit)

    def crew(self, players: "Players") -> AbstractContextManager[Crew]:
        """A crew for these players, as a context. It holds its CPUs until the context ends."""
        from pmt_ray.rollout.in_this_process import InThisProcess

        return nullcontext(InThisProcess())

    def roll_out(self, crew: Crew, rollouts: "Rollouts") -> None:
        with self.progress("Rollouts", rollouts.steps, "steps") as on_progress:
            crew.roll_out(rollouts, on_progress)

    def call_each(self, title: str, calls: Sequence[Callable[[], Any]], unit: str) -> None:
        """Make each call, on a crew of its own. What they return is dropped, so they must store their results."""
        with self.crew({}) as crew, self.progress(title, len(calls), unit) as on_progress:
            crew.call_each(calls, on_progress)

    def run_trials(self, title: str, configs: Sequence[Row], reports: Reports, unit: str, **tune: Any) -> list[Row]:
        """The last report of each trial. `tune` may give the `name`, `costs`, `scheduler` and `searcher`."""
        if "scheduler" in tune:
            raise InputError("scheduler: only a study that runs on Ray can have one. Remove it.")
        last = []
        with self.progress(title, len(configs), unit) as on_progress:
            for trial in range(len(configs)):
                last.append(list(reports(trial))[-1])
                on_progress(trial + 1)
        return last
