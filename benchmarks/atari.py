"""Atari on one core: the CNN in torch and ONNX Runtime, and steps a second beside SB3, EnvPool and the bare parts."""

import tempfile
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO

from benchmarks.rollouts import in_envpool, ours, sb3_loop
from benchmarks.side_by_side import TURN, Ratios, compare_rollouts, medians_in_turns, steps_a_second
from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.cnn import onnx_forward, torch_forward
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.layout import LANES
from tests.twins import sb3_atari

IMAGES = np.random.default_rng(0).integers(256, size=(LANES, 4, 84, 84), dtype=np.uint8)


def forward_passes(forward):
    forward(IMAGES)
    return steps_a_second(lambda: [forward(IMAGES) for _ in range(TURN)], LANES * TURN)


def bare_parts(game: str, cnn):
    """Four frames a step under random actions, with no screen read. Then the CNN alone, on images that lie ready."""
    ale, rng = gym.make(f"{game}NoFrameskip-v4").unwrapped.ale, np.random.default_rng(0)
    actions = ale.getMinimalActionSet()

    def emulate() -> None:
        for index in rng.integers(len(actions), size=LANES * TURN):
            for _ in range(4):
                ale.act(actions[index], 1.0)
            if ale.game_over():
                ale.reset_game()

    parts = steps_a_second(emulate, LANES * TURN), forward_passes(onnx_forward(cnn))
    return lambda turn: 1 / sum(1 / part(turn) for part in parts)


def untrained(game: str):
    """SB3's model and wrappers, and our agent from the same weights. Training would not change the network's cost."""
    env, _ = sb3_atari(game)
    model = PPO("CnnPolicy", env, n_steps=64, seed=0, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.zip"))
        return model, env, load_player(f"sb3:{folder}", resolve_task(game, {}, Path.cwd()))


def contenders(game: str):
    model, env, agent = untrained(game)
    pool = in_envpool(agent, f"{game}-v5", episodic_life=True, reward_clip=True)
    return game, [sb3_loop(model, env, False), pool, ours(agent), bare_parts(game, agent.policy.features)]


def main() -> Ratios:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    cnn = untrained(PAPER_GAMES[0])[2].policy.features
    in_torch, in_onnx = medians_in_turns([forward_passes(make(cnn)) for make in (torch_forward, onnx_forward)])
    print(f"The CNN takes {1e6 / in_onnx:.0f} µs a frame in ONNX Runtime, and {1e6 / in_torch:.0f} µs in torch.\n")
    return compare_rollouts("Atari", {"bare emulator and CNN": 0.8}, map(contenders, PAPER_GAMES), turns=6)
