"""The actor of a bundled Atari agent: a ReLU network on the console's RAM, run in one compiled call.

The emulator leaves the caches cold, so each further call into NumPy would cost as much as a layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.compiled import compiled
from pmt_ray.hashing import digest
from pmt_ray.policies.mlp import Mlp, linear
from pmt_ray.policies.protocol import Rngs


@dataclass(frozen=True, eq=False)
class RamActor:
    mlp: Mlp
    is_sampled: bool
    exact_in_any_batch = True

    @cached_property
    def fingerprint(self) -> str:
        return digest("ram", self.mlp.fingerprint, self.is_sampled)

    def act(self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Rngs, *_: Any) -> NDArray:
        draws = np.array([rng.random() for rng in rngs]) if self.is_sampled else None
        return _choose(np.asarray(observations), draws, *self._network)

    @cached_property
    def _network(self) -> tuple[Any, ...]:
        """The arguments of `_choose` that describe the network.

        Each input is measured from its usual value, which the first bias absorbs. Most bytes seldom change, so most
        inputs are then zero, and `linear` skips them.
        """
        mlp = self.mlp
        mean, std, limit = mlp.input_mean, mlp.input_std, float(mlp.input_clip)
        usual = ((mean.round() - mean) / std).clip(-limit, limit)
        first_bias = linear(usual[None].astype(np.float32), mlp.weights[0], mlp.biases[0])[0]
        return np.array([mean, std, usual]), limit, tuple(mlp.weights), (first_bias, *mlp.biases[1:])


@compiled(error_model="numpy")
def _choose(
    seen: NDArray, draws: NDArray | None, statistics: NDArray, limit: float, weights: tuple, biases: tuple
) -> NDArray:
    """For each row the likeliest action or, given a uniform draw, the action at that quantile of the softmax."""
    mean, std, usual = statistics[0], statistics[1], statistics[2]
    values = np.empty(seen.shape, np.float32)
    for row in range(len(seen)):
        for part in range(len(mean)):
            values[row, part] = min(max((seen[row, part] - mean[part]) / std[part], -limit), limit) - usual[part]
    for layer in range(len(weights) - 1):
        values = np.maximum(linear(values, weights[layer], biases[layer]), np.float32(0))
    logits, actions = linear(values, weights[-1], biases[-1]), np.empty(len(seen), np.int64)
    for row in range(len(seen)):
        if draws is None:
            actions[row] = logits[row].argmax()
        else:
            totals = np.exp(logits[row].astype(np.float64) - logits[row].max()).cumsum()
            actions[row] = np.searchsorted(totals[:-1], draws[row] * totals[-1], side="right")
    return actions
