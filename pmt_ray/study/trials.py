"""Computing cells as the trials of one Tune experiment.

Tune cannot restore an experiment whose search space has changed. So a cell's rows are cached under its hash, and each
run writes a whole new experiment in which finished cells report from the cache.
"""

import io
import math
import os
import statistics
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.experiment import Trial

from pmt_ray.errors import RunError
from pmt_ray.rollout.cluster import own_errors
from pmt_ray.rollout.store import Store
from pmt_ray.study.direct import DirectCell
from pmt_ray.study.measures import Row
from pmt_ray.study.resampled import ResampledCell

# Tune's own handler would end the experiment quietly on Ctrl-C, as if it were complete.
_TUNE_SETTINGS = {"TUNE_DISABLE_SIGINT_HANDLER": "1"}


def run_trials(
    store: Store,
    configs: Sequence[dict[str, Any]],
    cells: Sequence[DirectCell | ResampledCell],
    workers: int,
    on_progress: Callable[[int], None],
) -> list[list[Row]]:
    """The rows of each cell. `configs` are the cells' keys, as Tune's analysis tools will show them."""

    def value_of(key: str) -> Any:
        return tune.sample_from(lambda config: configs[config["cell"]][key])

    store.folder.remove("tune")
    tuner = tune.Tuner(
        tune.with_parameters(_trial, store=store, cells=cells),
        param_space={"cell": tune.grid_search(list(range(len(cells)))), **{key: value_of(key) for key in configs[0]}},
        tune_config=tune.TuneConfig(
            reuse_actors=True,
            max_concurrent_trials=workers,
            trial_name_creator=_trial_name,
            trial_dirname_creator=_trial_name,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=store.folder.root,
            storage_filesystem=store.folder.filesystem,
            verbose=0,
            callbacks=[_CountFinished(on_progress)],
        ),
    )
    # Tune prints a banner even when verbose is 0.
    with patch.dict(os.environ, _TUNE_SETTINGS), redirect_stdout(io.StringIO()), own_errors():
        results = tuner.fit()
        if results.errors:
            raise results.errors[0]
    if results.num_terminated < len(cells):
        raise RunError("Tune stopped before every cell was computed. Run the same command to go on.")
    return [cell.rows(store) for cell in cells]


def _trial(config: dict[str, Any], store: Store, cells: Sequence[DirectCell | ResampledCell]) -> None:
    tune.report(_over_seeds(cells[config["cell"]].rows(store)))


def _over_seeds(rows: list[Row]) -> dict[str, float]:
    defined = {key: [row[key] for row in rows if not math.isnan(row[key])] for key in rows[0] if key != "stopped_by"}
    means = {key: statistics.fmean(values) if values else math.nan for key, values in defined.items()}
    return means | {"t_ret_std": statistics.stdev(defined["t_ret"]) if len(defined["t_ret"]) > 1 else math.nan}


def _trial_name(trial: Trial) -> str:
    return f"cell_{trial.config['cell']:04d}"


class _CountFinished(tune.Callback):
    def __init__(self, on_progress: Callable[[int], None]):
        self._on_progress, self._finished = on_progress, 0

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._on_progress(self._finished)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._finished += 1
        self._on_progress(self._finished)

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its callbacks into the experiment, and a progress bar cannot be pickled.
        return {}
