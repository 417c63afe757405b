"""Measuring a Stable-Baselines3 model as it trains. docs/how-to/measure.md is the manual."""

import logging
import math
import re
from typing import Any

import pandas as pd
from stable_baselines3.common.callbacks import BaseCallback

from pmt_ray.errors import InputError
from pmt_ray.in_process import NearZero, live_study, measured, warn_of_idle_keys
from pmt_ray.kinds.mixing.analysis.overview import Overview, varying_keys, with_absolute_error
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.report.cautions import cautions, gist
from pmt_ray.values import checked, whole

__all__ = ["MixingCallback"]

_OF_THE_RATE = ["reward_rate", "reward_rate_low", "reward_rate_high"]
_OF_THE_ERROR = ["t_ret", "t_ret_low", "t_ret_high", "steps_needed", "t_expected", "discount_needed"]


class MixingCallback(BaseCallback):
    """A Stable-Baselines3 callback that logs a model's reward rate and mixing time as the model trains.

    It calls `pmt_ray.measure` when training starts and at regular steps after that. The values go to the model's logger
    under `mixing/`, so they appear in TensorBoard. Training gives exactly the same weights with the callback as
    without it.

    Args:
        tasks: The tasks to measure on, in any form that `measure` takes.
        tau: τ, the number of steps in one visit to a task.
        every: The number of training steps between measurements, counted over all of the model's environments.
        quiet: Whether to hide the progress of each measurement.
        **keys: Any other key of a mixing study, except `policy`.

    Raises:
        InputError: A key cannot be used. A task or a model that cannot be used raises this when training starts.
    """

    def __init__(self, tasks: Any, tau: Any = 1000, every: int = 10_000, *, quiet: bool = True, **keys: Any):
        super().__init__()
        if "policy" in keys:
            raise InputError("policy: MixingCallback measures the model that is training. Remove this key.")
        self._every, self._quiet = checked("every", whole(1, 10**15), every), quiet
        self._keys = {"tasks": tasks, "tau": tau, **keys}
        self._groups = _groups((study := live_study(self._keys)).cells)
        if "method" not in keys:
            warn_of_idle_keys(study)
        self._last_step = 0
        self._told: set[str] = set()

    def _on_training_start(self) -> None:
        self._measure()  # Whatever is wrong with the tasks or the model is raised now.

    def _on_step(self) -> bool:
        if self.model.num_timesteps // self._every > self._last_step // self._every:
            try:
                self._measure()
            except Exception as error:  # The training is worth more than one point of a curve.
                self._tell_once(f"MixingCallback skips a measurement. {type(error).__name__}: {error}")
        return True

    def _measure(self) -> None:
        self._last_step, columns = self.model.num_timesteps, _OF_THE_RATE + _OF_THE_ERROR
        try:
            run = measured(live_study(self._keys | {"policy": self.model}), self._quiet)
        except NearZero as error:
            self._tell_once(f"MixingCallback logs only the reward rate for now. {error}")
            run, columns = error.with_any_epsilon(), _OF_THE_RATE
        overview = Overview([run])
        for text in cautions(overview, of_returns=False):
            self._tell_once(text)
        cells = zip(self._groups, overview.cells.to_dict("records"), strict=True)
        values = {f"{group}/{name}": cell[name] for group, cell in cells for name in columns if name in cell}
        # A value that is undefined, or an open end, leaves a gap in its curve.
        self._write({name: value for name, value in values.items() if math.isfinite(value)})

    def _write(self, values: dict[str, float]) -> None:
        """At once, so that they get this step. SB3's own values wait on for the step at which it writes them."""
        logger = self.logger
        waiting: list[dict[str, Any]] = [logger.name_to_value, logger.name_to_count, logger.name_to_excluded]
        kept = [each.copy() for each in waiting]
        try:
            for each in waiting:
                each.clear()
            for name, value in values.items():
                logger.record(name, value)
            logger.record("time/total_timesteps", self._last_step, exclude="tensorboard")
            logger.dump(self._last_step)
        finally:
            for each, content in zip(waiting, kept, strict=True):
                each.clear()
                each.update(content)

    def _tell_once(self, text: str) -> None:
        if (kind := gist(text)) not in self._told:
            self._told.add(kind)
            logging.getLogger("pmt_ray").warning(f"At step {self._last_step:,}: {text}")


def _groups(cells: list[MixingCell]) -> list[str]:
    """For each cell, the start of its curves' names: "mixing" or, in a sweep, such as "mixing_tau_100"."""
    table = with_absolute_error(pd.DataFrame(cell.columns() for cell in cells))
    keys = varying_keys(table)
    names = ["_".join(["mixing", *(f"{key}_{row[key]}" for key in keys)]) for row in table.to_dict("records")]
    return [re.sub(r"[^\w.-]+", "_", name) for name in names]
