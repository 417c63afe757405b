"""`replay: reservoir`: SB3 buffers that hold a uniform sample of all steps so far, where SB3's own hold the latest."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer


class Reservoir(ReplayBuffer):
    """Vitter's Algorithm R. Until it is full it acts as SB3's does. A row holds a step of every environment."""

    def __init__(self, *arguments: Any, seed: int, **options: Any):
        super().__init__(*arguments, **options)
        self._rng, self._rows_seen = np.random.default_rng([seed, 1]), 0

    def add(self, *row: Any, **named: Any) -> None:
        self._rows_seen += 1
        if self.full:
            self.pos = int(self._rng.integers(self._rows_seen))
        if self.pos < self.buffer_size:
            super().add(*row, **named)


class DictReservoir(Reservoir, DictReplayBuffer):
    pass
