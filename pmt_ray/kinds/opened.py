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
        """One of the report's figures, by default the main one."""
        from pmt_ray.report.figures import plot

        return plot(partial(kind_named(kind_of(self)).pictures, [self]), name, ax)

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
