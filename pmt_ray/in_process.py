"""A mixing study in the caller's process, on live objects, with its store in memory."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from rich.console import Console

from pmt_ray.api import load, log_warnings
from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.keys import MixingCell
from pmt_ray.kinds.mixing.near_zero import NoRelativeError
from pmt_ray.kinds.mixing.plan import Plan, plan_study
from pmt_ray.kinds.mixing.runner import carry_out
from pmt_ray.kinds.opened import OpenedRun
from pmt_ray.kinds.table import load_study
from pmt_ray.live import live_objects, with_live_names
from pmt_ray.rollout.undisturbed import undisturbed
from pmt_ray.storage import Folder, InMemory
from pmt_ray.study.engine import Engine
from pmt_ray.study.file import Study
from pmt_ray.study.progress import OnProgress, show_progress

_SILENT_SECONDS = 2.0
# So wide that every average is within it at once.
_ANY_EPSILON = 1e100


def measure(tasks: Any, policy: Any = "bundled", *, quiet: bool = False, **keys: Any) -> OpenedRun:
    """Measure a policy's reward rate and mixing time on some tasks, in this process.

    The policy visits the tasks in turn, for `tau` steps each. The mixing time t_ret is the number of steps after which
    a running average of its rewards stays near their long-run rate.

    This is a mixing study that also takes the environments and the models that you have in hand. It starts no Ray,
    writes no files, and leaves your objects, threads and random state as they were. Each warning about the results is
    logged once, through the logger `pmt_ray`.

    Args:
        tasks: A task, or a list of tasks. A task is a Gymnasium id, an environment, a function that returns a new
            environment, or a dict such as `{"env": "Hopper", "name": "heavy", "physics": {"mass": 2}}`.
        policy: A policy, or a list of policies to compare. A policy is a Stable-Baselines3 model, any object with such
            a model's `predict`, a function from an observation to an action, or a text such as `"random"` or
            `"sb3:logs/ppo"`. To choose the name that the results show, write `{"name": "ours", "policy": model}`.
        quiet: Whether to hide the progress bars. Warnings are logged either way.
        **keys: Any other key of a mixing study. `tau`, the steps in one visit to a task, must be given. `method` is
            `"resampled"` by default. A list gives a result for each of its values, as in `tau=[100, 1000]`.

    Returns:
        A run that is held in memory. Like a stored one, it has `results`, `predict` and `plot`.

    Raises:
        InputError: A key, a task or a policy cannot be used. The message says what to change.
        RunError: A task or a policy raised an error while it played.
    """
    study = live_study({"tasks": tasks, "policy": policy, **keys})
    if "method" not in keys:
        warn_of_idle_keys(study)
    return log_warnings(measured(study, quiet))


def warn_of_idle_keys(study: Study[MixingCell]) -> None:
    """A study file is direct by default, so someone who knows those may expect the direct method's keys to work."""
    if all(cell.method == "resampled" for cell in study.cells):
        declared = MixingCell.declared()
        if idle := [key for key in study.keys if key in declared and not study.cells[0].heeds(key)]:
            subject = f"{' and '.join(idle)} {'have' if len(idle) > 1 else 'has'}"
            logging.getLogger("pmt_ray").warning(f'{subject} no effect unless you also give method="direct".')


def live_study(keys: Mapping[str, Any]) -> Study[MixingCell]:
    if (kind := keys.get("kind", "mixing")) != "mixing":
        raise InputError(f"kind: only a mixing study is measured in this process. Give {kind!r} to pmt_ray.run.")
    return load_study(with_live_names({**keys, "method": keys.get("method", "resampled")}))


def measured(study: Study[MixingCell], quiet: bool) -> OpenedRun:
    with undisturbed(live_objects(study.keys)):
        plan = plan_study(study)
    # Anew, because planning may have loaded torch.
    return _carried_out(plan, _BriefEngine(Folder.at(InMemory()), Console(stderr=True, quiet=quiet)))


def _carried_out(plan: Plan, engine: Engine) -> OpenedRun:
    try:
        with undisturbed(live_objects(plan.study.keys)):
            carry_out(plan, engine)
    except NoRelativeError as error:
        raise NearZero(error.advice("an absolute one instead, such as"), plan, engine) from None
    return load(engine.folder.address)


class NearZero(InputError):
    def __init__(self, message: str, plan: Plan, engine: Engine):
        super().__init__(message)
        self._plan, self._engine = plan, engine

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args

    def with_any_epsilon(self) -> OpenedRun:
        """A run from the same rollouts, in which only the reward rates mean anything."""
        error = {"rel_error": None, "epsilon": _ANY_EPSILON}
        cells = [replace(planned, cell=planned.cell.model_copy(update=error)) for planned in self._plan.cells]
        return _carried_out(Plan(self._plan.study, cells), self._engine)


class _BriefEngine(Engine):
    """It shows nothing but the progress of long work."""

    def say(self, text: str) -> None:
        pass

    def progress(self, title: str, total: int, unit: str) -> AbstractContextManager[OnProgress]:
        return show_progress(self.console, title, total, unit, _SILENT_SECONDS)
