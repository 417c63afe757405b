"""What a user can ask of a finished run of any kind."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from pmt_ray.errors import InputError
from pmt_ray.kinds.table import kind_named
from pmt_ray.rollout.store import Trace
from pmt_ray.study.stored_run import Run, kind_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class OpenedRun(Run):
    """A finished run, as `run`, `load` and `measure` return it."""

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

    def trace(self, row: int) -> Trace:
        """The rewards behind `results.loc[row]`. Slice it like an array, or pass it to `numpy.asarray`.

        For a resampled row they are its pool: every visit to the first task, then to the second, and so on.
        """
        raise InputError(f"Only a mixing run has traces, and this is a {kind_of(self)} run. See its tables.")

    def per_start(self, row: int) -> pd.DataFrame:
        """`start`, `t_ret` and `censored` for each start behind `results.loc[row]`, as offsets into its `trace`."""
        raise InputError(f"Only a mixing run has traces, and this is a {kind_of(self)} run. See its tables.")

    def predict(self, tau: int) -> pd.DataFrame:
        """t_ret extrapolated to a longer τ, with a row for each line of the run. Doubts are logged as warnings."""
        raise InputError(f"{self.path} is a {kind_of(self)} run, which has no t_ret to extrapolate. Give a mixing run.")
