"""The actor of a Stable-Baselines3 MlpPolicy or CnnPolicy, rebuilt from its saved tensors."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.policies.actor import Actor, OneHot
from pmt_ray.policies.cnn import NatureCnn
from pmt_ray.policies.mlp import ACTIVATIONS, Mlp
from pmt_ray.policies.noise import EpsilonGreedy, Gaussian, Noise, Softmax, StateDependent
from pmt_ray.policies.sb3_files import NotRebuilt, SavedModel, Statistics

_SQUASHED_GAUSSIAN = ("actor.latent_pi", "actor.mu")
# By the module of the policy's class: the actor's modules from input to output. Early SB3 had shared layers.
_MODULES = {
    "stable_baselines3.common.policies": ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"),
    "stable_baselines3.dqn.policies": ("q_net.q_net",),
    "stable_baselines3.sac.policies": _SQUASHED_GAUSSIAN,
    "stable_baselines3.td3.policies": ("actor.mu",),
    "sb3_contrib.ars.policies": ("action_net",),
    "sb3_contrib.qrdqn.policies": ("quantile_net.quantile_net",),
    "sb3_contrib.tqc.policies": _SQUASHED_GAUSSIAN,
}
_EXTRACTORS = [f"{owner}features_extractor" for owner in ("pi_", "", "actor.", "q_net.", "quantile_net.")]
_CNN_LAYERS = ("cnn.0", "cnn.2", "cnn.4", "linear.0")


def rebuild_actor(model: SavedModel, is_sampled: bool, device: str) -> Actor:
    """The model's actor, with no normalisation or wrappers. Raises `NotRebuilt` if its network is not a usual one."""
    module = model.data["policy_class"].get("__module__")
    if module not in _MODULES:
        raise NotRebuilt
    package = module.split(".")[1]  # such as "dqn", or "common" for PPO, A2C and TRPO
    mlp = _mlp(model, package, [layer for part in _MODULES[module] for layer in _linear_layers(model, part)])
    features = _features(model, device)
    # Our layers would hide a NaN that meets a zero, and torch's would not.
    layers = [part for part in (mlp, features) if isinstance(part, Mlp | NatureCnn)]
    if any(np.isnan(array).any() for part in layers for array in (*part.weights, *part.biases)):
        raise InputError(
            f"{model.path} has NaN among its weights, so its training diverged. Use an earlier checkpoint."
        )
    return Actor(mlp, features, _noise(model, package, mlp) if is_sampled else None)


def normalising(actor: Actor, statistics: Mapping[str | None, Statistics], origin: object) -> Actor:
    """The actor, with VecNormalize's statistics applied to its inputs. `origin` names them in a refusal."""
    if not statistics:
        return actor
    if actor.features or None not in statistics:
        raise NotRebuilt
    mean, std, clip = statistics[None]
    if mean.shape != (wanted := actor.mlp.input_mean).shape:
        raise InputError(f"{origin} has {mean.size} inputs and its agent has {wanted.size}. Fetch both again.")
    return replace(actor, mlp=replace(actor.mlp, input_mean=mean, input_std=std, input_clip=clip))


def _mlp(model: SavedModel, package: str, layers: list[str]) -> Mlp:
    options, actions = model.options, model.data["action_space"]
    kind, is_vector = _class_name(actions[":type:"]), len(shape_of(actions)) == 1
    if not (is_vector if kind == "Box" else kind == "Discrete" and int(actions.get("start", 0)) == 0):
        raise NotRebuilt
    printed = options.get("activation_fn", "Tanh" if package == "common" else "ReLU")
    activation = printed.removeprefix("<class 'torch.nn.modules.activation.").removesuffix("'>")
    if activation not in ACTIVATIONS:
        raise NotRebuilt

    weights = [model.tensors[f"{layer}.weight"].T for layer in layers]
    biases = [
        model.tensors.get(f"{layer}.bias", np.zeros(w.shape[1])) for layer, w in zip(layers, weights, strict=True)
    ]
    if package == "qrdqn":
        # An action's value is the mean of its quantiles, and a mean of linear outputs is a linear output.
        count = int(actions["n"])
        weights[-1] = weights[-1].reshape(len(weights[-1]), -1, count).mean(axis=1, dtype=np.float64)
        biases[-1] = biases[-1].reshape(-1, count).mean(axis=0, dtype=np.float64)

    is_linear_ars = package == "ars" and len(layers) == 1 and "net_arch" not in options
    is_squashed = options.get("squash_output", package != "common" and not is_linear_ars)
    head: Literal["clip", "squash", "argmax"] = "argmax" if kind == "Discrete" else "squash" if is_squashed else "clip"
    return Mlp(
        weights=[np.ascontiguousarray(weight, np.float32) for weight in weights],
        biases=[bias.astype(np.float32) for bias in biases],
        activation=activation,
        head=head,
        input_mean=np.zeros(len(weights[0])),
        input_std=np.ones(len(weights[0])),
        action_low=_printed_array(actions.get("low", "")),
        action_high=_printed_array(actions.get("high", "")),
        # With state-dependent exploration, SAC's last layer is followed by a clamp.
        output_clip=float(options.get("clip_mean", 2.0)) if layers[-1] == "actor.mu.0" and package != "td3" else np.inf,
    )


def _features(model: SavedModel, device: str) -> NatureCnn | OneHot | None:
    space, extractor = model.data["observation_space"], model.options.get("features_extractor_class", "")
    kind, shape = _class_name(space[":type:"]), shape_of(space)
    if extractor and not extractor.startswith("<class 'stable_baselines3."):
        raise NotRebuilt
    owner = next((name for name in _EXTRACTORS if f"{name}.{_CNN_LAYERS[-1]}.weight" in model.tensors), None)
    if owner and space["dtype"] == "uint8":
        weights, biases = (
            [model.tensors[f"{owner}.{layer}.{part}"] for layer in _CNN_LAYERS] for part in ("weight", "bias")
        )
        weights[0] = weights[0] / np.float32(255 if model.options.get("normalize_images", True) else 1)
        return NatureCnn(weights, biases, shape, device)
    if any("features_extractor" in name for name in model.tensors):
        raise NotRebuilt
    if kind == "Discrete":
        return OneHot(int(space["n"]))
    if kind != "Box" or len(shape) != 1:
        raise NotRebuilt
    return None


def _noise(model: SavedModel, package: str, mlp: Mlp) -> Noise | None:
    """The noise that SB3's predict adds when it is not deterministic. TD3, DDPG and ARS add none."""
    tensors, last = model.tensors, mlp.weights[-1]
    if package in ("dqn", "qrdqn"):
        return EpsilonGreedy(float(model.data["exploration_rate"]))
    if package in ("td3", "ars"):
        return None
    if mlp.head == "argmax":
        return Softmax()
    if "actor.log_std.weight" in tensors:
        return Gaussian(tensors["actor.log_std.weight"].T.copy(), tensors["actor.log_std.bias"], log_bounds=(-20, 2))
    log_std = tensors["log_std" if package == "common" else "actor.log_std"]
    if log_std.ndim == 1:
        return Gaussian(np.zeros_like(last), log_std)
    std = np.exp(log_std)
    if model.options.get("use_expln"):
        std = np.where(log_std <= 0, std, np.log1p(np.maximum(log_std, 0) + 1e-6) + 1)
    return StateDependent(np.ones_like(last) * std**2, np.full(last.shape[1], 1e-6, np.float32))


def _linear_layers(model: SavedModel, module: str) -> list[str]:
    """The names of the linear layers of a torch module, from input to output."""
    pattern = re.compile(rf"({re.escape(module)}(?:\.(\d+))?)\.weight")
    matches = [match for name in model.tensors if (match := pattern.fullmatch(name))]
    return [match[1] for match in sorted(matches, key=lambda match: int(match[2] or 0))]


def shape_of(space: dict[str, Any]) -> tuple[int, ...]:
    return tuple(space.get("_shape") or space.get("shape") or ())


def _class_name(printed: str) -> str:
    return printed.rstrip("'>").rpartition(".")[2]


def _printed_array(printed: Any) -> NDArray[np.float32]:
    return np.array(re.sub(r"[\[\]]", " ", printed).split(), dtype=np.float32)
