"""What a user can ask of a finished mixing run."""

import html
import logging

import numpy as np
import pandas as pd

from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.analysis.fits import all_fits, fits_table
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.predictions import predict
from pmt_ray.kinds.mixing.direct import start_batches
from pmt_ray.kinds.mixing.report.causes import causes
from pmt_ray.kinds.mixing.report.cautions import cautions
from pmt_ray.kinds.mixing.report.rates import COMPARISONS, RATES, comparisons_table, rates_table
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.kinds.opened import OpenedRun
from pmt_ray.mixing.return_times import is_censored
from pmt_ray.report.text_table import MOST_ROWS, TextTable
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run
from pmt_ray.values import checked, whole

LONGEST_TAU = 10**15
_PREDICTED = ("tau", "from_tau", "t_ret", "t_ret_low", "t_ret_high", "t_ret_normalized", "check")


class MixingRun(OpenedRun):
    def trace(self, row: int) -> Trace:
        return Store(Folder.at(self.path)).read_trace(self.results.at[row, "trace"])

    def per_start(self, row: int) -> pd.DataFrame:
        trace, values = self.trace(row), self.results.loc[row]
        if np.isnan(values["epsilon"]):
            raise InputError(f"Row {row} has no t_ret: its reward rate is too near zero. Use an absolute epsilon.")
        if values["method"] == "resampled":
            starts, times = PoolMeasure.of_row(values).per_start(trace)
            return pd.DataFrame({"start": starts, "t_ret": times, "censored": False})
        starts, times = np.concatenate(list(start_batches(trace, values["epsilon"], values["reward_rate"])), axis=1)
        return pd.DataFrame({"start": starts, "t_ret": times, "censored": is_censored(starts, times, len(trace))})

    def predict(self, tau: int) -> pd.DataFrame:
        steps, overview = checked("tau", whole(1, LONGEST_TAU), tau), Overview([self])
        try:
            predictions = predict(self, steps)
        except InputError as error:
            raise InputError(str(error).removeprefix("--")) from None
        for note in predictions.notes:
            logging.getLogger("pmt_ray").warning(note)
        settings = [key for key in ("cell", "policy", *overview.varying) if key != "tau"]
        return predictions.lines[list(dict.fromkeys([*settings, *_PREDICTED]))]

    def __repr__(self) -> str:
        return "\n".join(
            part if isinstance(part, str) else _frame(part).to_string(index=False, max_rows=MOST_ROWS) + "\n"
            for part in printed_parts(self)
        ).rstrip()

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{html.escape(part)}</p>"
            if isinstance(part, str)
            else _frame(part).to_html(index=False, max_rows=MOST_ROWS, escape=True)
            for part in printed_parts(self)
        )


def printed_parts(run: Run) -> list[TextTable | str]:
    """The tables and sentences that `pmt run` prints."""
    overview = Overview([run])
    tables = [overview.results_table(in_full=False), fits_table(all_fits(overview))]
    warnings = [f"Warning: {text}" for text in cautions(overview)]
    rates = [(rates_table(overview), RATES), (comparisons_table(overview), COMPARISONS)]
    explained = [part for table, meaning in rates if table.rows for part in (table, meaning)]
    return [*(table for table in tables if table.rows), *causes(overview), *explained, *warnings]


def _frame(table: TextTable) -> pd.DataFrame:
    return pd.DataFrame(table.rows, columns=table.headings)
