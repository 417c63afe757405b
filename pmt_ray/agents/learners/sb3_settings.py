"""From an `sb3:` agent's settings in a study to the arguments of its class."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import is_image_space

from pmt_ray.agents.learners.reservoir import DictReservoir, Reservoir
from pmt_ray.values import chance, checked, one_of, positive, refuse_unknown_keys

_OURS = ("n_envs", "normalize")
_FIXED = {
    "env": "The study's tasks are the environment",
    "seed": "Set the study's own seed and seeds",
    "device": "A trial has one CPU",
    "verbose": "Tune keeps each trial's curves",
    "tensorboard_log": "Tune writes TensorBoard's files in the run's folder",
}
# A learner may run past its steps, to the end of a round.
_SPARE_STEPS = 50_000


def arguments_of(algorithm: Any, settings: Mapping[str, Any], env: gym.Env, steps: int, seed: int) -> dict[str, Any]:
    defaults = {name: it.default for name, it in inspect.signature(algorithm).parameters.items() if name[0] != "_"}
    if fixed := [key for key in settings if key in _FIXED]:
        raise ValueError(f"{fixed[0]}: an agent cannot set this. {_FIXED[fixed[0]]}.")
    if "replay" in settings and "buffer_size" not in defaults:
        raise ValueError(f"replay: {algorithm.__name__} learns on-policy, and has no replay buffer. Remove this key.")
    if inner := {"net_arch", "activation_fn"} & settings.keys():
        raise ValueError(f"{min(inner)}: this goes inside policy_kwargs, as in policy_kwargs: {{net_arch: [64, 64]}}.")
    if isinstance(env.observation_space, gym.spaces.Tuple):
        raise ValueError("SB3 takes no Tuple of observations. Set observe_task: true, which also flattens them.")
    known = [*defaults.keys() - _FIXED.keys(), *_OURS, *["replay"] * ("buffer_size" in defaults)]
    refuse_unknown_keys(settings, sorted(known))

    given = {key: _as_sb3_takes(key, value, defaults[key], env) for key, value in settings.items() if key in defaults}
    arguments = {"policy": _usual_policy(algorithm, env.observation_space), **given, "seed": seed, "device": "cpu"}
    if "buffer_size" in defaults:  # The empty part of a buffer would be saved at each checkpoint.
        arguments["buffer_size"] = min(given.get("buffer_size", defaults["buffer_size"]), steps + _SPARE_STEPS)
    if checked("replay", one_of("fifo", "reservoir"), settings.get("replay", "fifo")) == "reservoir":
        arguments |= _with_reservoir(given, env.observation_space, seed)
    return arguments


def _as_sb3_takes(key: str, value: Any, default: Any, env: gym.Env) -> Any:
    """A setting in the type that SB3 wants. YAML has no tuples, classes or objects, and reads 1e5 as a float."""
    value = copy.deepcopy(value)  # SB3 changes some of them.
    if key in ("gamma", "gae_lambda"):
        return checked(key, chance, value)
    if key.endswith("_class") and isinstance(value, str):
        raise ValueError(
            f"{key}: give a class as python:MODULE:NAME, such as python:stable_baselines3:HerReplayBuffer."
        )
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    if key == "action_noise" and isinstance(value, int | float):
        zeros = np.zeros(env.action_space.shape or ())
        return NormalActionNoise(zeros, zeros + checked(key, positive, value))
    if key == "policy_kwargs" and isinstance(value, dict) and isinstance(name := value.get("activation_fn"), str):
        names = {each.lower(): each for each in torch.nn.modules.activation.__all__}
        value["activation_fn"] = getattr(torch.nn, names[checked("activation_fn", one_of(*names), name)])
    return int(value) if type(default) is int and isinstance(value, float) and value.is_integer() else value


def _usual_policy(algorithm: Any, space: gym.Space) -> str:
    start = "MultiInput" if isinstance(space, gym.spaces.Dict) else "Cnn" if is_image_space(space) else "Mlp"
    return next((name for name in algorithm.policy_aliases if name.startswith(start)), "MlpPolicy")


def _with_reservoir(given: Mapping[str, Any], space: gym.Space, seed: int) -> dict[str, Any]:
    for key, usual in {"n_steps": 1, "optimize_memory_usage": False, "replay_buffer_class": None}.items():
        if given.get(key, usual) != usual:
            raise ValueError(f"{key}: a reservoir does not keep steps in order, which this needs. Use replay: fifo.")
    return {
        "replay_buffer_class": DictReservoir if isinstance(space, gym.spaces.Dict) else Reservoir,
        "replay_buffer_kwargs": {**(given.get("replay_buffer_kwargs") or {}), "seed": seed},
    }
