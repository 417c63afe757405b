"""What a user can ask of a finished run of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.console import Console

from pmt_ray.errors import InputError
from pmt_ray.kinds.table import kind_named
from pmt_ray.report.summary import Summary
from pmt_ray.rollout.store import Trace
from pmt_ray.storage import Folder
from pmt_ray.study.lock import locked
from pmt_ray.study.manifest import COMPARISON, manifest_file, read_manifest
from pmt_ray.study.outputs import hand_in
from pmt_ray.study.stored_run import Run, kind_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class OpenedRun(Run):
    """A finished run, as `run`, `load` and `measure` return it."""

    _has_warned: bool = False  # whether the call that returned it logged its warnings

    def summary(self) -> pd.DataFrame:
        """Return the run's main results as one table, with a row for each cell.

        A *cell* is one combination of the study's settings. Its row has those settings, its number of `seeds`, and the
        mean of each measure `X` over the seeds. `X_low` and `X_high` are the ends of that mean's 95% interval. `note`
        flags some doubts about the row, and `warnings` gives them all. The run's `summary.csv` is the same table, and
        printing the run shows it too.
        """
        return summary_of(self).frame()

    def warnings(self) -> list[str]:
        """Return the run's warnings. Each says that a number may be wrong or is missing, and what to do about it."""
        return list(dict.fromkeys(summary_of(self).warnings))

    def plot(self, name: str | None = None, *, ax: Any = None) -> "Figure":
        """Draw one of the report's figures, and return the matplotlib `Figure` that holds it.

        Args:
            name: The name of the figure's file in the run's `figures` folder, such as "tau". By default it is the
                report's main figure.
            ax: Your own matplotlib `Axes` to draw on, in your own style. A figure of several panels takes a list or an
                array with an `Axes` for each. Given only one, it draws its first panel. By default the whole figure is
                drawn as it is in the report. Call `ax.legend(...)` afterwards to move the legend.

        Raises:
            InputError: The run has no figure of that name, or the number of `Axes` does not fit. The message lists the
                run's figures, or says how many panels this one has.
        """
        from pmt_ray.report.figures import plot

        return plot(partial(kind_named(kind_of(self)).pictures, [self]), name, ax)

    def figure_data(self, name: str | None = None) -> pd.DataFrame:
        """Return the numbers that one of the report's figures shows, as `figures/NAME.csv` holds them.

        The table has a row for each point. Its first columns hold the point's settings, `measure` says what was
        measured, and `value` is the number that is drawn. Where a point has a bar, `low` and `high` are its ends.

        Args:
            name: The figure's name, as for `plot`. By default it is the report's main figure.

        Raises:
            InputError: The run has no figure of that name. The message lists those that it has.
        """
        from pmt_ray.report.figures import figure_data

        return figure_data(partial(kind_named(kind_of(self)).pictures, [self]), name)

    def save_report(self, folder: str | Path) -> None:
        """Write the run's report to a folder, with its tables, figures, methods paragraph and BibTeX as files.

        A study's own folder has these already. This gives them for a run from `measure`, which writes nothing itself.

        Args:
            folder: A new or empty folder, or one that holds an earlier saved report, which is replaced.

        Raises:
            InputError: The folder holds other files. Nothing is changed.
        """
        from pmt_ray.report.page import report_folder

        if (place := report_folder([self], str(folder))).address == self.path:
            raise InputError(f"{self.path} is the run's own folder. Give another, or use pmt report to draw it again.")
        with locked(place, Console(stderr=True)):
            write_report([self], place)

    def trace(self, row: int) -> Trace:
        """Return the rewards behind `results.loc[row]` of a mixing run.

        Slice the result like an array, or pass it to `numpy.asarray`. For a row of the resampled method, the rewards
        are those of its pool: every visit to the first task, then every visit to the second, and so on.
        """
        raise InputError(f"Only a mixing run has traces, and this is a {kind_of(self)} run. See its tables.")

    def per_start(self, row: int) -> pd.DataFrame:
        """Return the mixing time of each start behind `results.loc[row]` of a mixing run.

        A *start* is a step at which a running average begins. The table has its place in the row's `trace` as `start`,
        its time as `t_ret`, and `censored`, which is true if the trace ended before the average had settled.
        """
        raise InputError(f"Only a mixing run has traces, and this is a {kind_of(self)} run. See its tables.")

    def predict(self, tau: int) -> pd.DataFrame:
        """Return a mixing run's t_ret, extrapolated to visits of `tau` steps.

        The table has a row for each set of cells that differ only in τ. Doubts about it are logged as warnings.
        """
        raise cannot_predict(self)

    def _shown(self) -> Summary:
        """The summary, in which warnings that were logged already are only counted."""
        summary = summary_of(self)
        if not (self._has_warned and (count := len(set(summary.warnings)))):
            return summary
        reminder = f"This run came with {count} warning{'s' * (count > 1)}, which run.warnings() gives again."
        return replace(summary, answer=[*summary.answer, reminder], warnings=[])

    def __repr__(self) -> str:
        return self._shown().as_text()

    def _repr_html_(self) -> str:
        return self._shown().as_html()


def summary_of(run: Run) -> Summary:
    return kind_named(kind_of(run)).summary([run])


def cannot_predict(run: Run) -> InputError:
    return InputError(f"{run.path} is a {kind_of(run)} run, which has no t_ret to extrapolate. Give a mixing run.")


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    kind = kind_named(name := kind_of(runs[0]))
    files, paths = kind.report(runs), kind.report_paths()
    if earlier := read_manifest(folder, COMPARISON):  # It may have been of another kind.
        files |= manifest_file(COMPARISON, kind=name)
        paths += kind_named(earlier.get("kind", name)).report_paths()
    hand_in(folder, files, paths)
