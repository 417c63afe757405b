"""Atari on one core: the CNN in torch and ONNX Runtime, and steps a second beside SB3's loop and the bare emulator."""

import tempfile
import time
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO

from benchmarks.rollouts import ours
from benchmarks.side_by_side import medians_in_turns, print_speeds
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.cnn import onnx_forward, torch_forward
from pmt_ray.policies.sources import load_agent
from pmt_ray.rollout.layout import LANES
from tests.twins import sb3_atari

GAMES = ("Breakout", "Pong", "SpaceInvaders", "BeamRider", "Enduro", "Seaquest", "Qbert")
STEPS = 1500


def plain_sb3(model: PPO, env):
    def measure(repeat: int) -> float:
        observation = env.reset()
        began = time.perf_counter()
        for _ in range(STEPS):
            observation, *_ = env.step(model.predict(observation)[0])
        return STEPS / (time.perf_counter() - began)

    return measure


def bare_emulator(game: str):
    """Four frames a step under random actions, with no screen read."""
    ale = gym.make(f"{game}NoFrameskip-v4").unwrapped.ale
    actions = ale.getMinimalActionSet()

    def measure(repeat: int) -> float:
        chosen = [actions[index] for index in np.random.default_rng(repeat).integers(len(actions), size=STEPS)]
        began = time.perf_counter()
        for action in chosen:
            for _ in range(4):
                ale.act(action, 1.0)
            if ale.game_over():
                ale.reset_game()
        return STEPS / (time.perf_counter() - began)

    return measure


def microseconds_a_frame(forward):
    images = np.random.default_rng(0).integers(256, size=(LANES, 4, 84, 84), dtype=np.uint8)
    forward(images)

    def measure(repeat: int) -> float:
        began = time.perf_counter()
        for _ in range(100):
            forward(images)
        return (time.perf_counter() - began) / 100 / LANES * 1e6

    return measure


def untrained(game: str):
    """SB3's model and wrappers, and our agent from the same weights. Training would not change the network's cost."""
    env, _ = sb3_atari(game)
    model = PPO("CnnPolicy", env, n_steps=64, seed=0, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.zip"))
        return model, env, load_agent(f"sb3:{folder}", resolve_task(game, {}, Path.cwd()))


def contenders(game: str):
    model, env, agent = untrained(game)
    return game, [plain_sb3(model, env), ours(agent), bare_emulator(game)]


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    cnn = untrained(GAMES[0])[2].policy.features
    times = medians_in_turns([microseconds_a_frame(make(cnn)) for make in (torch_forward, onnx_forward)])
    print("| Runtime | µs a frame |\n|---|---|\n| torch | {:.0f} |\n| ONNX Runtime | {:.0f} |\n".format(*times))
    print_speeds("Bare emulator", map(contenders, GAMES))


if __name__ == "__main__":
    main()
