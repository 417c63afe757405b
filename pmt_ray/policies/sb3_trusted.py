"""`trust: true`: any SB3 agent, through SB3's own policy class and the wrappers that its config names."""

import inspect
import pickle
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FrameStackObservation, TransformObservation
from numpy.typing import NDArray

from pmt_ray.envs.provenance import sources_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.protocol import Memory, Rngs
from pmt_ray.policies.sampling import seed_torch
from pmt_ray.policies.sb3_files import SavedModel, read_normalisation
from pmt_ray.policies.sb3_folders import ATARI_WRAPPER, AgentFiles


@dataclass(frozen=True, eq=False)
class Sb3Policy:
    """Calls `predict` for one environment at a time, so that each has its own state and its own random numbers."""

    network: Any
    is_sampled: bool
    exploration_rate: float
    fingerprint: str

    def act(self, observations: Sequence[Any], _: Sequence[int], rngs: Rngs, memories: Sequence[Memory]) -> list[Any]:
        return list(map(self._act, observations, rngs, memories))

    def _act(self, observation: Any, rng: np.random.Generator, memory: Memory) -> Any:
        if self.is_sampled:
            seed_torch(rng)
            if getattr(self.network, "use_sde", False) or getattr(getattr(self.network, "actor", 0), "use_sde", False):
                self.network.reset_noise()
            if rng.random() < self.exploration_rate:
                return int(rng.integers(self.network.action_space.n))
        action, memory["state"] = self.network.predict(observation, memory.get("state"), None, not self.is_sampled)
        return action.item() if action.ndim == 0 else action


@dataclass(frozen=True, eq=False)
class _Wrappers:
    """In the zoo's order: those of the config, then frozen statistics, then the stack of frames."""

    classes: list[tuple[Any, dict[str, Any]]]
    statistics: tuple[NDArray, NDArray, float] | None
    stack: int

    def __call__(self, env: gym.Env) -> gym.Env:
        for wrapper, kwargs in self.classes:
            env = wrapper(env, **kwargs)
        if self.statistics:
            mean, std, clip = self.statistics
            env = TransformObservation(env, lambda seen: np.clip((seen - mean) / std, -clip, clip), None)
        if self.stack > 1:
            from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

            layout = StackedObservations(1, self.stack, env.observation_space)  # type: ignore[arg-type]
            axis, space = (0 if layout.channels_first else -1), layout.stacked_observation_space
            env = FrameStackObservation(env, self.stack, padding_type="zero")
            env = TransformObservation(env, lambda frames: np.concatenate(frames, axis), space)
        return env


def load_trusted(
    model: SavedModel, files: AgentFiles, path: Path | None, task: Task, is_sampled: bool
) -> tuple[Task, Sb3Policy]:
    """`path` is that of its statistics."""
    listed, stack = files.wrappers(), files.stack()
    statistics = read_normalisation(path) if path else None
    if files.has_zoo_preprocessing() and task.has_zoo_preprocessing and not statistics:
        listed, stack = [], 1
    elif task.game and ATARI_WRAPPER in str(listed):
        task = replace(task, kwargs=task.kwargs | {"frameskip": 1})  # The wrapper skips frames itself.
    try:
        wrappers = _Wrappers([_wrapper(entry) for entry in listed], statistics, stack)
        task = task.wrapped_by(wrappers) if wrappers.classes or statistics or stack > 1 else task
        network = _network(model, task)
    except Exception as error:  # The user's classes may raise anything.
        raise InputError(
            f"{model.path} could not be loaded for {task.spec.id}: {type(error).__name__}: {error}. It needs "
            "every class that it names, and the task that it was trained on."
        ) from error
    classes = [*(wrapper for wrapper, _ in wrappers.classes), *(type(part) for part in network.modules())]
    code = sources_of({cls.__module__ for cls in classes if not cls.__module__.startswith("torch.")}, classes)
    fingerprint = digest(model.path.read_bytes(), listed, statistics, stack, is_sampled, code)
    return task, Sb3Policy(network, is_sampled, model.data.get("exploration_rate") or 0, fingerprint)


def _wrapper(entry: str | dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    ((name, kwargs),) = (entry if isinstance(entry, dict) else {entry: None}).items()
    if name.startswith("rl_zoo3."):
        raise ImportError(f"{name} would import rl_zoo3, which patches Gymnasium. Name a copy of that class instead")
    return pkgutil.resolve_name(name), kwargs or {}


def _network(model: SavedModel, task: Task) -> Any:
    """The policy alone: no algorithm, buffer or schedule is built, and the spaces are the task's."""
    import torch
    from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
    from stable_baselines3.common.vec_env import VecTransposeImage

    pickles, seen = model.pickles(), task.observation_space
    policy_class = pickle.loads(pickles["policy_class"])
    options = pickle.loads(pickles["policy_kwargs"]) if "policy_kwargs" in pickles else model.options
    takes = inspect.signature(policy_class).parameters
    extras = {"lr_schedule": lambda _: 0.0, "use_sde": model.data.get("use_sde", False)}
    passes_on = any(parameter.kind == parameter.VAR_KEYWORD for parameter in takes.values())
    options = {key: value for key, value in extras.items() if key in takes or passes_on} | options
    if isinstance(seen, gym.spaces.Box) and is_image_space(seen) and not is_image_space_channels_first(seen):
        seen = VecTransposeImage.transpose_space(seen)
    network = policy_class(seen, task.action_space, **options)
    network.load_state_dict({name: torch.tensor(array) for name, array in model.tensors.items()})
    return network.requires_grad_(False)
