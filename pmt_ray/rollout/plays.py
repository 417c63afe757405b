"""A *play* is the beginning of some visits, recorded closely enough to tell whether another play is the same."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.rollout.lanes import Lane, Shard
from pmt_ray.rollout.steps import Steps

# By visit and step: the reward, whether an episode ended, and one number that stands for the observation.
Play = NDArray[np.float64]

# A difference, as a share of the usual size, that float32 arithmetic cannot make in one step.
_ROUNDING = 1e-5
# Chaos makes a rounding error grow, but not by this much in one step. Later than these steps it may, at a collision.
_FASTEST_GROWTH, _CALM_STEPS = 300, 4


def play(shard: Shard, lanes: Sequence[Lane], count: int) -> Play:
    """The play of these lanes' next `count` steps."""
    by_step = []
    for _ in range(count):
        outcome = without_observations(shard.advance(lanes, 1))[:, 0]
        by_step.append(np.column_stack([outcome, [_size_of(lane.observation) for lane in lanes]]))
    return np.stack(by_step, axis=1)


def without_observations(steps: Steps) -> Play:
    """As much of a play as a block holds."""
    return np.stack([steps.rewards, ~np.isnan(steps.episode_returns)], axis=-1)


def agree(one: Play, other: Play) -> bool:
    """Whether two plays differ only as two machines' rounding would make them, over the steps that both hold.

    Rounding errors begin tiny and grow step by step. Any other difference comes at once.
    """
    shared = tuple(map(slice, np.minimum(one.shape, other.shape)))
    one, other = one[shared], other[shared]
    usual = np.maximum(np.abs(one), np.abs(other)).mean(axis=(0, 1))
    for gaps in (np.abs(one - other) / np.where(usual > 0, usual, 1)).max(axis=2):
        first = (gaps > _ROUNDING).argmax()
        before = gaps[:first].max(initial=0)
        if gaps[first] > max(_ROUNDING, _FASTEST_GROWTH * before) and (first < _CALM_STEPS or before == 0):
            return False
    return True


def _size_of(observation: Any) -> float:
    """A weighted mean of its numbers' sizes. The weights differ, so that it changes when a piece moves on a board."""
    if isinstance(observation, Mapping):
        observation = tuple(observation.values())
    if isinstance(observation, tuple):
        observation = list(map(_size_of, observation))
    with suppress(TypeError, ValueError):  # Text, or an object.
        sizes = np.abs(np.asarray(observation, np.float64)).ravel()
        sizes = sizes[sizes < 1e100]  # Not NaN, nor a number that stands for infinity.
        return float(sizes @ np.linspace(1, 2, len(sizes))) / max(1, len(sizes))
    return 0.0
