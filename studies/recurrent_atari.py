"""A policy of one's own: recurrent, not from SB3, and with its own preprocessing.

It runs the A3C agents of greydanus/baby-a3c (Sam Greydanus, Apache-2.0). Their weights are not part of this project.
Give a folder that holds ENV.safetensors for each game, with the tensors conv1 to conv4, gru and actor_linear.
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

SIDE = 80
MEMORY = 256


def shrink(screen: np.ndarray) -> np.ndarray:
    field = screen[35:195]
    grey = field[..., 0].astype(np.float32) + field[..., 1] + field[..., 2]
    stretched = (grey - grey.min()) * (255 / max(1, np.ptp(grey)))
    small = Image.fromarray((stretched + 0.5).astype(np.uint8)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(small, np.float32)[None] / 255


class Agent(torch.nn.Module):
    @staticmethod
    def wrap(env: gym.Env) -> gym.Env:
        seen = gym.spaces.Box(0, 1, (1, SIDE, SIDE))
        return gym.wrappers.TimeLimit(gym.wrappers.TransformObservation(env, shrink, seen), 10_000)

    def __init__(self, env: gym.Env, folder: Path):
        super().__init__()
        for number, channels in enumerate((1, 32, 32, 32), start=1):
            self.add_module(f"conv{number}", torch.nn.Conv2d(channels, 32, 3, stride=2, padding=1))
        self.gru = torch.nn.GRUCell(32 * 5 * 5, MEMORY)
        self.actor_linear = torch.nn.Linear(MEMORY, int(env.action_space.n))
        self.load_state_dict(load_file(folder / f"{env.spec.id}.safetensors"))

    @torch.inference_mode()
    def act(self, observations, memories, rngs) -> list[int]:
        values = torch.from_numpy(np.stack(observations))
        for layer in (self.conv1, self.conv2, self.conv3, self.conv4):
            values = torch.nn.functional.elu(layer(values))
        before = torch.stack([memory.get("state", torch.zeros(MEMORY)) for memory in memories])
        states = self.gru(values.flatten(1), before)
        for memory, state in zip(memories, states, strict=True):
            memory["state"] = state
        # The largest logit after Gumbel noise is a sample of the softmax.
        logits = self.actor_linear(states).numpy()
        return [int(np.argmax(row + rng.gumbel(size=len(row)))) for row, rng in zip(logits, rngs, strict=True)]
