"""A multilayer perceptron with frozen observation statistics, run without torch."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from pmt_ray.compiled import compiled
from pmt_ray.hashing import digest

ACTIVATIONS: dict[str, Callable[[NDArray], NDArray]] = {
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
}


@dataclass(frozen=True, eq=False)
class Mlp:
    weights: list[NDArray[np.float32]]  # each (inputs, outputs)
    biases: list[NDArray[np.float32]]
    activation: str
    # How outputs become actions: clipped to the bounds, squashed into them by tanh, or the largest one's index.
    head: Literal["clip", "squash", "argmax"]
    input_mean: NDArray[np.float64]
    input_std: NDArray[np.float64]
    action_low: NDArray[np.float32]
    action_high: NDArray[np.float32]
    input_clip: float = np.inf
    output_clip: float = np.inf
    # If set, the last input is the share of this many steps that the episode has left.
    time_limit: int | None = None

    @cached_property
    def fingerprint(self) -> str:
        return digest([getattr(self, field.name) for field in fields(self)])

    @property
    def num_observations(self) -> int:
        return len(self.input_mean) - (self.time_limit is not None)

    def hidden(self, observations: Any, episode_steps: Sequence[int]) -> NDArray[np.float32]:
        """The inputs of the last layer, a row for each observation."""
        seen = np.asarray(observations, np.float64)
        left = None if self.time_limit is None else 1 - np.asarray(episode_steps) / self.time_limit
        values = _standardise(seen, left, self.input_mean, self.input_std, float(self.input_clip))
        activate = ACTIVATIONS[self.activation]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = activate(linear(values, weight, bias))
        return values

    def outputs(self, hidden: NDArray[np.float32]) -> NDArray[np.float32]:
        values = linear(hidden, self.weights[-1], self.biases[-1])
        return values if self.output_clip == np.inf else values.clip(-self.output_clip, self.output_clip)

    def actions_from(self, values: NDArray) -> NDArray:
        low, high = self.action_low, self.action_high
        if self.head == "argmax":
            return values.argmax(axis=1)
        if self.head == "squash":
            return low + 0.5 * (np.tanh(values) + 1) * (high - low)
        return np.minimum(np.maximum(values, low), high)

    def save(self, path: Path, notes: dict[str, str]) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        tensors = {f"{name}.{i}": array for name in ("weights", "biases") for i, array in enumerate(values.pop(name))}
        tensors |= {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        settings = {name: value for name, value in values.items() if name not in tensors}
        save_file(tensors, path, metadata={"settings": json.dumps(settings), **notes})

    @classmethod
    def load(cls, path: Path) -> "Mlp":
        with safe_open(path, framework="numpy") as file:
            values = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            settings = json.loads(file.metadata()["settings"])
        depth = sum(name.startswith("weights.") for name in values)
        weights, biases = ([values.pop(f"{name}.{i}") for i in range(depth)] for name in ("weights", "biases"))
        return cls(weights, biases, **values, **settings)


@compiled(error_model="numpy")
def _standardise(seen: NDArray, time_left: NDArray | None, mean: NDArray, std: NDArray, limit: float) -> NDArray:
    """The network's inputs. Those past the end of the observation, which are Ant-v3's contact forces, are read as 0."""
    inputs = np.empty((len(seen), len(mean)), np.float32)
    for row in range(len(seen)):
        for part in range(len(mean)):
            value = seen[row, part] if part < seen.shape[1] else 0.0
            if time_left is not None and part == len(mean) - 1:
                value = time_left[row]
            inputs[row, part] = min(max((value - mean[part]) / std[part], -limit), limit)
    return inputs


@compiled
def has_nan(values: NDArray) -> bool:
    """Whether any value is NaN. It is compiled because a NumPy call is slow after a simulator has filled the caches."""
    return bool(np.isnan(values).any())


@compiled
def linear(inputs: NDArray, weight: NDArray, bias: NDArray) -> NDArray:
    """inputs @ weight + bias, each row summed in one fixed order.

    BLAS rounds a row differently in batches of different sizes, and the physics soon makes that a different path.
    """
    outputs, sources = np.empty((len(inputs), len(bias)), np.float32), np.empty(inputs.shape[1], np.uint64)
    for row in range(len(inputs)):
        count = 0
        for source in range(inputs.shape[1]):
            sources[count] = source
            count += inputs[row, source] != 0
        for target in range(len(bias)):
            outputs[row, target] = bias[target]
        # Four at a time, in the same order, to load and store each sum less often.
        for at in range(0, count - 3, 4):
            a, b, c, d = sources[at], sources[at + 1], sources[at + 2], sources[at + 3]
            at_a, at_b, at_c, at_d = inputs[row, a], inputs[row, b], inputs[row, c], inputs[row, d]
            for target in range(len(bias)):
                half = outputs[row, target] + at_a * weight[a, target] + at_b * weight[b, target]
                outputs[row, target] = half + at_c * weight[c, target] + at_d * weight[d, target]
        for at in range(count - count % 4, count):
            a, at_a = sources[at], inputs[row, sources[at]]
            for target in range(len(bias)):
                outputs[row, target] += at_a * weight[a, target]
    return outputs
