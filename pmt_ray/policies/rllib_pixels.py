"""A connector for images. Checkpoints name it, so it must not move."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from ray.rllib.connectors.env_to_module.observation_preprocessor import SingleAgentObservationPreprocessor


class PreparePixels(SingleAgentObservationPreprocessor):
    """RLlib's networks take floats, with the channels last. Bytes are scaled as by its own Atari wrappers."""

    def recompute_output_observation_space(self, input_observation_space: Any, input_action_space: Space) -> Space:
        return spaces.Box(-np.inf, np.inf, _channels_last(input_observation_space.low).shape, np.float32)

    def preprocess(self, observation: Any, episode: Any) -> Any:
        image = _channels_last(observation).astype(np.float32, order="C")
        return image / 128 - 1 if observation.dtype == np.uint8 else image


def _channels_last(image: np.ndarray) -> np.ndarray:
    return np.moveaxis(image, 0, -1) if image.shape[0] < min(image.shape[1:]) else image
