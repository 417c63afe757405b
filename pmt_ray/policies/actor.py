"""An *actor*: a trained feed-forward policy that runs in our own code, for speed, and not in its library's.

It takes features of the observation, passes them through a multilayer perceptron, and adds noise if it samples.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.hashing import digest
from pmt_ray.policies.actions import BadAction
from pmt_ray.policies.cnn import NatureCnn
from pmt_ray.policies.mlp import Mlp, has_nan
from pmt_ray.policies.noise import Noise
from pmt_ray.policies.protocol import Rngs


@dataclass(frozen=True)
class OneHot:
    size: int

    @property
    def fingerprint(self) -> str:
        return "one-hot"

    def __call__(self, observations: Sequence[Any]) -> NDArray[np.bool_]:
        return np.arange(self.size) == np.asarray(observations)[:, None]


@dataclass(frozen=True, eq=False)
class Actor:
    mlp: Mlp
    features: NatureCnn | OneHot | None = None
    noise: Noise | None = None

    @property
    def device(self) -> str:
        """Where it runs. Only a convolutional network is ever put on a GPU."""
        return self.features.device if isinstance(self.features, NatureCnn) else "cpu"

    @property
    def exact_in_any_batch(self) -> bool:
        return self.device != "cuda"

    @cached_property
    def fingerprint(self) -> str:
        features = [self.features.fingerprint] if self.features else []
        noise = [type(self.noise).__name__, astuple(self.noise)] if self.noise else []
        return digest(self.mlp.fingerprint, features, noise) if features or noise else self.mlp.fingerprint

    def act(self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Rngs, *_: Any) -> NDArray:
        hidden = self.mlp.hidden(self.features(observations) if self.features else observations, episode_steps)
        outputs = self.mlp.outputs(hidden)
        values = self.noise.added(outputs, hidden, rngs) if self.noise else outputs
        if has_nan(values):
            raise BadAction
        return self.mlp.actions_from(values)
