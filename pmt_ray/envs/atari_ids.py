"""Which Gymnasium ids are Atari games, what they are called, and what the zoo makes of them."""

from collections.abc import Mapping
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

# Importing ale_py registers the games. Without this, each emulator would print a banner.
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

FRAMES_IN_A_STEP = 4
SIZE = 84
RAM_BYTES = 128
LARGEST_CHANGE = 8
PAPER_GAMES = ("Breakout", "Pong", "SpaceInvaders", "BeamRider", "Enduro", "Seaquest", "Qbert")


def stacked_frames() -> gym.spaces.Box:
    """What the zoo's agents see: the last four frames, oldest first."""
    return gym.spaces.Box(0, 255, (4, SIZE, SIZE), np.uint8)


def ram_and_changes() -> gym.spaces.Box:
    """What the bundled agents see: each byte of the console's RAM, then how each changed in the last step."""
    low, high = np.repeat([[0, -LARGEST_CHANGE], [255, LARGEST_CHANGE]], RAM_BYTES, axis=1).astype(np.float32)
    # Not integers: SB3 stores standardised observations in the space's type, which would round them.
    return gym.spaces.Box(low, high, dtype=np.float32)


def game_of(spec: EnvSpec) -> str | None:
    """The game's name, such as "Breakout", for any of its ids. None if `spec` is not an Atari game."""
    return spec.name.removesuffix("NoFrameskip") if spec.entry_point == "ale_py.env:AtariEnv" else None


def spec_of_game(name: str) -> EnvSpec | None:
    """The spec that a game's bare name means, which is the zoo's id if the game has one.

    It is None if there is no such game, or if another environment has that name.
    """
    if any(spec.name == name and spec.namespace is None and not game_of(spec) for spec in gym.registry.values()):
        return None
    return gym.registry.get(f"{name}NoFrameskip-v4") or gym.registry.get(f"ALE/{name}-v5")


def suits_the_zoo(kwargs: Mapping[str, Any]) -> bool:
    """Whether a game with these kwargs has the colour frames and joystick actions that the zoo's wrappers need."""
    return kwargs.get("obs_type", "rgb") == "rgb" and not kwargs.get("continuous") and not kwargs.get("sound_obs")
