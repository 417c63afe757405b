"""An SB3 agent whose actor we do not rebuild: SB3's own policy class, on the spaces that it was trained on."""

import inspect
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from pmt_ray.envs.provenance import sources_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.actions import fitted, stop_at_nan
from pmt_ray.policies.protocol import Memory, Rngs
from pmt_ray.policies.sampling import seed_torch
from pmt_ray.policies.sb3_classes import policy_recipe, wrapper_classes
from pmt_ray.policies.sb3_files import NeedsTrust, SavedModel, Statistics, read_normalisation
from pmt_ray.policies.sb3_folders import ATARI_WRAPPER, AgentFiles
from pmt_ray.policies.sb3_spaces import Stack, bounds_show_a_stack, find_stack, parts, same_actions, saved_space
from pmt_ray.policies.sb3_view import View, wrapped


@dataclass(frozen=True, eq=False)
class Sb3Policy:
    """Calls `predict` for one environment at a time, so that each has its own state and its own random numbers."""

    network: Any
    is_sampled: bool
    exploration_rate: float
    has_masks: bool
    fingerprint: str
    strays: deque[Any] = field(default_factory=lambda: deque(maxlen=1))
    exact_in_any_batch = True

    def act(self, observations: Sequence[Any], _: Sequence[int], rngs: Rngs, memories: Sequence[Memory]) -> list[Any]:
        return fitted(list(map(self._act, observations, rngs, memories)), self.network.action_space, self.strays.append)

    def _act(self, observation: Any, rng: np.random.Generator, memory: Memory) -> Any:
        if self.is_sampled:
            seed_torch(rng)
            if getattr(self.network, "use_sde", False) or getattr(getattr(self.network, "actor", 0), "use_sde", False):
                self.network.reset_noise()
            if rng.random() < self.exploration_rate:
                return int(rng.integers(self.network.action_space.n))
        seen, masks = (observation[0], {"action_masks": observation[1]}) if self.has_masks else (observation, {})
        action, memory["state"] = self.network.predict(seen, memory.get("state"), None, not self.is_sampled, **masks)
        return action.item() if action.ndim == 0 else action


def load_sb3_policy(
    source: str,
    model: SavedModel,
    files: AgentFiles,
    statistics_file: Path | None,
    task: Task,
    is_sampled: bool,
    trust: bool,
) -> tuple[Task, Sb3Policy, list[str]]:
    """The task as the agent sees it, the policy, and any warnings."""
    listed, count = files.wrappers(), files.stack() if files.settings("config") else None
    statistics = read_normalisation(statistics_file) if statistics_file else {}
    if files.has_zoo_preprocessing() and task.has_zoo_preprocessing and not statistics:
        listed, count = [], 1
    elif task.game and ATARI_WRAPPER in str(listed):
        task = replace(task, kwargs=task.kwargs | {"frameskip": 1})  # The wrapper skips frames itself.
    try:
        wrappers, network = wrapper_classes(files, listed, trust), _network(model, trust)
        task = task.wrapped_by(partial(wrapped, wrappers=wrappers)) if wrappers else task
    except (InputError, NeedsTrust):
        raise
    except Exception as error:  # The user's classes may raise anything.
        raise InputError(
            f"{model.path} could not be loaded for {task.spec.id}: {type(error).__name__}: {error}. It needs "
            "every class that it names, and the task that it was trained on."
        ) from error

    view, doubts = view_for(source, network, task, statistics, count, files.notes / "config.yml", statistics_file)
    task = task if view.is_plain else task.wrapped_by(replace(view, wrappers=wrappers))
    frames, has_masks = view.stack.frames, view.has_masks

    classes = [*(wrapper for wrapper, _ in wrappers), *(type(part) for part in network.modules())]
    code = sources_of({cls.__module__ for cls in classes if not cls.__module__.startswith("torch.")}, classes)
    made_of = [model.path.read_bytes(), listed, statistics.get(None, statistics or None), frames, is_sampled, code]
    fingerprint = digest(*made_of, *["masks"] * has_masks)
    return task, Sb3Policy(network, is_sampled, model.data.get("exploration_rate") or 0, has_masks, fingerprint), doubts


def view_for(
    source: str,
    network: Any,
    task: Task,
    statistics: Mapping[str | None, Statistics],
    count: int | None,
    config: Path | None = None,
    statistics_file: Path | None = None,
) -> tuple[View, list[str]]:
    """The view that the network needs on top of the task's wrappers, and any warnings.

    `count` is its number of stacked frames, if that is known. The two files are for messages, and a model in memory has
    neither.
    """
    stack, doubts = _fitting_stack(source, network, task, count, config)
    _check_statistics(statistics_file or source, statistics, task.observation_space, stack)
    if has_masks := "action_masks" in inspect.signature(network.predict).parameters:
        _check_masks(source, task)
    view = View([], statistics, stack, has_masks)
    if task.has_zoo_preprocessing and not view.is_plain:
        fix = f"List its wrappers as env_wrapper, and give its frame_stack, in {config}."
        advice = fix if config else "Give the task as a function that makes it with its wrappers."
        raise InputError(f"{source} needs more than the zoo's Atari preprocessing. {advice}")
    return view, doubts


def _network(model: SavedModel, trust: bool) -> Any:
    """SB3's policy object with the saved weights. No algorithm, buffer or schedule is built."""
    policy_class, options = policy_recipe(model, trust)
    import torch

    takes = inspect.signature(policy_class).parameters
    extras = {"lr_schedule": lambda _: 0.0, "use_sde": model.data.get("use_sde", False)}
    passes_on = any(parameter.kind == parameter.VAR_KEYWORD for parameter in takes.values())
    options = {key: value for key, value in extras.items() if key in takes or passes_on} | options
    network = policy_class(saved_space(model, "observation_space"), saved_space(model, "action_space"), **options)
    network.load_state_dict({name: torch.tensor(array) for name, array in model.tensors.items()})
    stop_at_nan(network)
    return network.requires_grad_(False)


def _fitting_stack(
    source: str, network: Any, task: Task, count: int | None, config: Path | None
) -> tuple[Stack, list[str]]:
    """The stack of frames that turns the task's observations into the network's, and any warnings.

    `count` is the number of frames, if that is known. A zip alone shows a stack only in the size of its observations.
    """
    saved, given = network.observation_space, task.observation_space
    misfit = f"{source} does not fit {task.spec.id}"
    advice = "Run it on the task that it was trained on, with the same kwargs and wrappers, or choose another policy."
    if not same_actions(network.action_space, task.action_space):
        raise InputError(
            f"{misfit}: it acts in {network.action_space}, and the task takes {task.action_space}. {advice}"
        )
    stack = find_stack(saved, given)
    if stack is None or stack.frames != (count or stack.frames):
        stacked = f", stacked {count} times" if count and count > 1 else ""
        raise InputError(f"{misfit}: it observes {saved}, and the task gives {given}{stacked}. {advice}")
    if count or stack.frames == 1 or (is_stack := bounds_show_a_stack(saved, given, stack)):
        return stack, []
    size = f"takes {stack.frames} times as much as {task.spec.id} shows"
    how = f"put frame_stack: {stack.frames} in {config}" if config else "give it that environment with model.set_env"
    fix = f"If it was trained under VecFrameStack, {how}."
    if is_stack is False:
        raise InputError(f"{misfit}: it {size}, and its bounds are not those of a stack. {advice} {fix}")
    return stack, [f"{source} {size}, so it gets a stack of frames. Nothing else in its files confirms that. {fix}"]


def _check_statistics(origin: object, statistics: Mapping[str | None, Statistics], seen: Space, stack: Stack) -> None:
    count, axes = stack
    for key, (mean, _, _) in statistics.items():
        frame = parts(seen)[key].low if key in axes else None
        if frame is None or mean.shape not in (frame.shape, np.repeat(np.atleast_1d(frame), count, axes[key]).shape):
            raise InputError(f"{origin} holds statistics for other observations than {seen}. Fetch the agent's own.")


def _check_masks(source: str, task: Task) -> None:
    with task.make() as env:
        if not env.has_wrapper_attr("action_masks"):
            raise InputError(
                f"{source} was trained with masks of its actions, and {task.spec.id} has no method action_masks. "
                "Give the environment one, or register it with the ActionMasker that it was trained with."
            )
