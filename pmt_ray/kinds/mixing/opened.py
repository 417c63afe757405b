"""What a user can ask of a finished mixing run."""

import logging

import numpy as np
import pandas as pd

from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.analysis.predictions import predict
from pmt_ray.kinds.mixing.direct import start_batches
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.kinds.opened import OpenedRun
from pmt_ray.mixing.return_times import is_censored
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder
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
