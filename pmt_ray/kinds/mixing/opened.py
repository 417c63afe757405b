"""What a user can ask of a finished mixing run."""

import numpy as np
import pandas as pd

from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.direct import start_batches
from pmt_ray.kinds.mixing.resampled import PoolMeasure
from pmt_ray.mixing.return_times import is_censored
from pmt_ray.rollout.store import Store, Trace
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run


class MixingRun(Run):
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
