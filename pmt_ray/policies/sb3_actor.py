"""The greedy actor of a Stable-Baselines3 MlpPolicy, rebuilt from its saved tensors."""

import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.policies.mlp import ACTIVATIONS, MlpPolicy
from pmt_ray.policies.sb3_files import read_model

# The modules from input to output. Early SB3 had shared layers before the policy's own.
_ACTOR_CRITIC = ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net")
_SAC = ("actor.latent_pi", "actor.mu")


def read_actor(path: Path) -> MlpPolicy:
    """The actor in a PPO, A2C, TRPO or SAC zip, with no normalisation or wrappers."""
    data, tensors = read_model(path)
    is_sac = any(name.startswith("actor.") for name in tensors)
    layers = [layer for module in (_SAC if is_sac else _ACTOR_CRITIC) for layer in _linear_layers(tensors, module)]
    options = data.get("policy_kwargs") or {}
    action_space = data["action_space"]
    is_discrete = _class_name(action_space[":type:"]) == "Discrete"
    if (
        not layers
        or any("features_extractor" in name or "lstm" in name for name in tensors)
        or "features_extractor_class" in options
        or _class_name(data["observation_space"][":type:"]) != "Box"
        or not (is_discrete or _class_name(action_space[":type:"]) == "Box")
    ):
        raise InputError(f"{path} is not a plain MlpPolicy from Box observations to Box or Discrete actions.")
    activation = _class_name(options.get("activation_fn", "ReLU" if is_sac else "Tanh"))
    if activation not in ACTIVATIONS:
        raise InputError(f"{path} uses the activation {activation}. Supported: {', '.join(ACTIVATIONS)}.")

    head: Literal["clip", "squash", "argmax"] = "squash" if is_sac or options.get("squash_output") else "clip"
    num_inputs = tensors[f"{layers[0]}.weight"].shape[1]
    return MlpPolicy(
        weights=[np.ascontiguousarray(tensors[f"{layer}.weight"].T) for layer in layers],
        biases=[tensors[f"{layer}.bias"] for layer in layers],
        activation=activation,
        head="argmax" if is_discrete else head,
        input_mean=np.zeros(num_inputs),
        input_std=np.ones(num_inputs),
        action_low=_printed_array(action_space.get("low", "")),
        action_high=_printed_array(action_space.get("high", "")),
        # With state-dependent exploration, SAC's last layer is followed by a clamp.
        output_clip=float(options.get("clip_mean", 2.0)) if layers[-1] == "actor.mu.0" else np.inf,
    )


def _linear_layers(tensors: dict[str, Any], module: str) -> list[str]:
    pattern = re.compile(rf"({re.escape(module)}(?:\.(\d+))?)\.weight")
    matches = [match for name in tensors if (match := pattern.fullmatch(name))]
    return [match[1] for match in sorted(matches, key=lambda match: int(match[2] or 0))]


def _class_name(printed: str) -> str:
    return printed.rstrip("'>").rpartition(".")[2]


def _printed_array(printed: str) -> NDArray[np.float32]:
    return np.array(printed.strip("[]").split(), dtype=np.float32)
