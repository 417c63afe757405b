"""The settings of `rllib:ppo`. RLlib takes any key and ignores most, so only those that have an effect are let in."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import tree  # type: ignore[import-untyped]
from gymnasium import Space, spaces
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.utils.spaces.space_utils import get_base_struct_from_space

from pmt_ray.policies.rllib_pixels import PreparePixels
from pmt_ray.values import chance, checked, number, one_of, positive, refuse_unknown_keys, whole, within

_BATCH = "train_batch_size_per_learner"
_count = whole(1, 10**9)
_weight = within(0, float("inf"), "such as 0.01")


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r} is not allowed. Give true or false.")
    return value


def _scheduled(value: Any) -> float | list[list[float]]:
    if not isinstance(value, list | tuple):
        return _weight(value)
    if not all(isinstance(point, list | tuple) and len(point) == 2 for point in value):
        raise ValueError("give a number, or a schedule of steps and values such as [[0, 0.001], [100000, 0.0001]].")
    return [[int(number(step)), _weight(level)] for step, level in value]


def _network(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("give keys of RLlib's DefaultModelConfig, as in {fcnet_hiddens: [64, 64]}.")
    if unused := [key for key in value if str(key).startswith(("fusionnet_", "lstm_use_prev_"))]:
        raise ValueError(f"RLlib's PPO ignores {unused[0]}. Remove it.")
    refuse_unknown_keys(value, [field.name for field in fields(DefaultModelConfig)])
    if not value.get("use_lstm") and (unused := [key for key in value if key.startswith(("lstm_", "max_seq_len"))]):
        raise ValueError(f"{unused[0]} is for a recurrent network. Add use_lstm: true, or remove it.")
    return dict(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "n_envs": whole(1, 1024),
    "model_config": _network,
    "grad_clip": lambda value: None if value is None else positive(value),
    "grad_clip_by": one_of("value", "norm", "global_norm"),
    **dict.fromkeys([_BATCH, "minibatch_size", "num_epochs"], _count),
    **dict.fromkeys(["lr", "entropy_coeff"], _scheduled),
    **dict.fromkeys(["gamma", "lambda_"], chance),
    **dict.fromkeys(["kl_coeff", "vf_loss_coeff"], _weight),
    **dict.fromkeys(["kl_target", "clip_param", "vf_clip_param"], positive),
    **dict.fromkeys(["use_critic", "use_kl_loss", "shuffle_batch_per_epoch"], _flag),
    **dict.fromkeys(["normalize_actions", "clip_actions"], _flag),
}
_OTHER_NAMES = {
    "num_envs_per_env_runner": "n_envs",
    "train_batch_size": _BATCH,
    "rollout_fragment_length": _BATCH,
    "num_sgd_iter": "num_epochs",
    "sgd_minibatch_size": "minibatch_size",
    "lr_schedule": "lr",
    "entropy_coeff_schedule": "entropy_coeff",
    "model": "model_config",
    "vf_share_layers": "model_config: {vf_share_layers: true}",
}
# By how a key begins.
_THE_STUDYS = {
    ("env", "observation_space", "action_space"): "the study's tasks are the environment",
    ("seed",): "the study's seeds decide it",
    ("evaluation",): "the study does the evaluating",
    ("num_env_runners", "num_learners", "num_cpus", "num_gpus"): "a trial is one process on one CPU",
}


def ppo_config(settings: Mapping[str, Any]) -> PPOConfig:
    config = PPOConfig()
    _refuse_other_keys(settings, config)
    values = {key: checked(key, _CHECKS[key], value) for key, value in settings.items()}
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=values.pop("n_envs", 1))
    config.learners(num_learners=0)
    config.rl_module(model_config=values.pop("model_config", {}))
    config.update_from_dict(values)
    # Despite its name, this lets NaN gradients reach the weights. Otherwise they become zeros, and hide a divergence.
    config.framework(torch_skip_nan_gradients=True)
    batch, envs = config.total_train_batch_size, config.num_envs_per_env_runner
    if batch % envs:
        raise ValueError(f"{envs} environments cannot share {batch} steps evenly. Make {_BATCH} a multiple of n_envs.")
    with quietly():
        config.validate()
    return config


@contextmanager
def quietly() -> Iterator[None]:
    """Silence warnings in the log. RLlib warns of its own defaults, and of its own use of what it has deprecated."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)


def fit_to_spaces(config: PPOConfig, observations: Space, actions: Space, settings: Mapping[str, Any]) -> None:
    """Set up `config` so that images go to a convolutional network, and all else to a dense one as a vector."""
    for part in tree.flatten([get_base_struct_from_space(space) for space in (observations, actions)]):
        if isinstance(part, spaces.Discrete | spaces.MultiDiscrete) and part.start.any():
            raise ValueError(f"RLlib counts from 0, and the tasks have the space {part}. Wrap them to start at 0.")
    rank = len(observations.shape) if isinstance(observations, spaces.Box) else 0
    has_floats = observations.dtype in ("float32", "float64")
    is_image = rank == 3 and (has_floats or observations.dtype == "uint8")
    unused, used = ("fcnet_", "conv_filters") if is_image else ("conv_", "fcnet_hiddens")
    if keys := [key for key in settings.get("model_config", {}) if key.startswith(unused)]:
        raise ValueError(f"model_config: {keys[0]} has no effect on observations in {observations}. Use {used}.")
    if not (has_floats and rank == 1):
        connector = PreparePixels if is_image else FlattenObservations
        config.env_runners(env_to_module_connector=lambda *_: connector())


def _refuse_other_keys(settings: Mapping[str, Any], config: PPOConfig) -> None:
    for key in (str(key) for key in settings if key not in _CHECKS):
        if key in _OTHER_NAMES:
            raise ValueError(f"{key} has no effect here. Use {_OTHER_NAMES[key]}.")
        if key in vars(config):
            reasons = (reason for starts, reason in _THE_STUDYS.items() if key.startswith(starts))
            reason = next(reasons, f"rllib:ppo takes only {', '.join(_CHECKS)}")
            raise ValueError(f"{key} cannot be set: {reason}. Remove it.")
    refuse_unknown_keys(settings, _CHECKS)
