"""Computing cells as the trials of one Tune experiment.

Tune cannot restore an experiment whose search space has changed. So a cell's rows are cached under its hash, and each
run writes a whole new experiment in which finished cells report from the cache.
"""

import io
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from pyarrow.fs import LocalFileSystem
from ray import tune
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from pmt_ray.errors import InputError, RunError
from pmt_ray.rollout.process import prepare_process
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Reports
from pmt_ray.study.progress import OnProgress
from pmt_ray.study.trial_times import TrialTimes

# Tune's own handler would end the experiment quietly on Ctrl-C, as if it were complete.
_TUNE_SETTINGS = {"TUNE_DISABLE_SIGINT_HANDLER": "1"}
# A trial that fails reports why, and has no metric for a scheduler.
_TUNE_SETTINGS |= {"TUNE_DISABLE_STRICT_METRIC_CHECKING": "1"}
# Tune would give these to trials in a `runtime_env`, which no process that is already running can have.
_TRIAL_SETTINGS = dict(class_cache.DEFAULT_ENV_VARS)
_LOST_WORKERS = 5  # that one trial may outlive
_UPLOADS_AT_ONCE = 16
# A step of Tune's loop handles one event, or waits a tenth of a second for one.
_IDLE_STEP_SECONDS = 0.09
# It warns of every NaN or infinity, and here those are answers.
logging.getLogger("tensorboardX.x2num").setLevel(logging.ERROR)


def run_trials(
    folder: Folder,
    configs: Sequence[dict[str, Any]],
    reports: Reports,
    workers: int,
    on_progress: OnProgress,
    costs: Sequence[float] | None = None,
    scheduler: TrialScheduler | None = None,
    name: str = "tune",
    searcher: Searcher | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> tune.ResultGrid:
    """The results of a Tune experiment with a trial for each of `configs`. A trial has one CPU.

    `configs` are the trials' keys, as Tune's analysis tools will show them, and Tune's key `cell` is a trial's number.
    `costs` are their expected times, in any unit. A `searcher` decides when each starts, and suggests its config.
    `meanwhile` is called at the first wait, which is for their processes to start.
    """

    def value_of(key: str) -> Any:
        return tune.sample_from(lambda config: configs[config["cell"]].get(key))

    load_tensorboard_writer()
    stopper, times = _StopAtFailure(), TrialTimes(costs or [1] * len(configs))
    keys = {key: value_of(key) for config in configs for key in config}
    with _place_for(name, folder) as on_disk:
        tuner = tune.Tuner(
            tune.with_parameters(_trial, reports=reports, driver_path=sys.path),
            param_space={} if searcher else {"cell": tune.grid_search(times.order(workers)), **keys},
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                max_concurrent_trials=workers,
                scheduler=scheduler,
                search_alg=searcher,
                num_samples=len(configs) if searcher else 1,
                trial_name_creator=_trial_name,
                trial_dirname_creator=_trial_name,
            ),
            run_config=tune.RunConfig(
                name=name,
                storage_path=on_disk,
                storage_filesystem=LocalFileSystem(),
                verbose=0,
                stop=stopper,
                failure_config=tune.FailureConfig(max_failures=_LOST_WORKERS),
                callbacks=[_CountFinished(on_progress, times), _WhileStarting(meanwhile)],
            ),
        )
        with (
            patch.dict(os.environ, _TUNE_SETTINGS),
            patch.dict(class_cache.DEFAULT_ENV_VARS, clear=True),
            _without_notices_of_slow_callbacks(),
            redirect_stdout(io.StringIO()),  # Tune prints a banner even when verbose is 0.
        ):
            results = tuner.fit()
    if stopper.failure:
        raise stopper.failure
    if results.errors:
        raise RunError(
            f"A trial lost its worker {_LOST_WORKERS + 1} times. Finished cells are kept.\n{results.errors[0]}"
        )
    if results.num_terminated < len(configs):
        raise RunError("Tune stopped before every cell was computed. Run the same command to go on.")
    return results


def load_tensorboard_writer() -> None:
    """Import tensorboardX with torch hidden from it.

    It imports torch only to name a type, and that would take longer than all of Tune's start.
    """
    if "torch" in sys.modules or "tensorboardX" in sys.modules:
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        with suppress(ImportError):  # Tune goes on without it.
            import tensorboardX  # type: ignore[import-untyped]  # noqa: F401
    finally:
        del sys.modules["torch"]


@contextmanager
def _without_notices_of_slow_callbacks() -> Iterator[None]:
    """Silence Tune's warning about `_WhileStarting`, which is slow on purpose."""

    def is_about_another(record: logging.LogRecord) -> bool:
        return "callbacks.on_step_end" not in record.getMessage()

    (logger := logging.getLogger("ray.tune.utils.util")).addFilter(is_about_another)
    try:
        yield
    finally:
        logger.removeFilter(is_about_another)


@contextmanager
def _place_for(experiment: str, folder: Folder) -> Iterator[str]:
    """A folder on a disk for Tune's experiment. If the run's folder is remote, it is uploaded there afterwards.

    Tune's own upload would not be tried again after an error, and needs rights outside the run's folder.
    """
    if folder.is_local:
        folder.remove(experiment)
        yield folder.root
        return
    with TemporaryDirectory() as place, ThreadPoolExecutor(_UPLOADS_AT_ONCE) as uploads:
        yield place
        folder.remove(experiment)
        files = filter(Path.is_file, Path(place).rglob("*"))
        list(uploads.map(lambda file: folder.write(file.relative_to(place).as_posix(), file.read_bytes()), files))


def _trial(config: dict[str, Any], reports: Reports, driver_path: Sequence[str]) -> None:
    os.environ.update(_TRIAL_SETTINGS)
    prepare_process(driver_path)
    try:
        for metrics in reports(config["cell"]):
            tune.report(metrics)
    except Exception as error:  # Tune would try it again, which only helps a lost worker.
        message = str(error) if isinstance(error, InputError | RunError | OSError) else traceback.format_exc()
        tune.report({"failure": message, "is_bad_input": isinstance(error, InputError)})


class _StopAtFailure(tune.Stopper):
    """Ends the experiment when a trial reports a failure, and keeps that as the error to raise."""

    failure: Exception | None = None

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        if "failure" in result and not self.failure:
            self.failure = (InputError if result["is_bad_input"] else RunError)(result["failure"])
        return "failure" in result

    def stop_all(self) -> bool:
        return self.failure is not None


def _trial_name(trial: Trial) -> str:
    return f"cell_{trial.config['cell']:04d}"


class _CountFinished(tune.Callback):
    def __init__(self, on_progress: OnProgress, times: TrialTimes):
        self._on_progress, self._times, self._finished = on_progress, times, 0

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._times.start(trial.config["cell"])
        self._on_progress(self._finished, self._times.seconds_left())

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._finished += 1
        self._times.finish(trial.config["cell"])
        self._on_progress(self._finished, self._times.seconds_left())

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its callbacks into the experiment, and a progress bar cannot be pickled.
        return {}


class _WhileStarting(tune.Callback):
    """Does the driver's own work once Tune has asked for its processes, and has begun to wait for them."""

    def __init__(self, work: Callable[[], None]):
        self._work: Callable[[], None] | None = work
        self._began = 0.0

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._began = time.monotonic()

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._work and iteration > 1 and time.monotonic() - self._began > _IDLE_STEP_SECONDS:
            work, self._work = self._work, None
            work()

    def __getstate__(self) -> dict[str, Any]:
        return {}
