"""Train the bundled Atari agents with SB3's PPO, from the console's RAM, one game after another.

Usage: python scripts/train_atari.py LOG_FOLDER [GAME...]

Each finished agent is written to the package. Run it again to go on from the last checkpoint in LOG_FOLDER. A resumed
training starts new games, so it does not end with the weights of an unbroken one.
"""

import math
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.scoring import WHOLE_RETURN
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.mlp import Mlp
from pmt_ray.policies.sources import BUNDLED_DIR

ENVIRONMENTS, ROLLOUT = 16, 128
STAGE = 50 * ENVIRONMENTS * ROLLOUT  # steps between checkpoints
FIRST_RATE, LAST_RATE = 1e-3, 2e-4
# For each game, the stages over which the learning rate falls, and the stages in all.
STAGES = {
    "Breakout": (11, 16),
    "Pong": (8, 8),
    "SpaceInvaders": (12, 30),
    "BeamRider": (8, 8),
    "Enduro": (16, 39),
    "Seaquest": (7, 7),
    "Qbert": (9, 9),
}


class Scores(BaseCallback):
    """The raw scores of whole games, which the clipped rewards of single lives do not show."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: list[float] = []

    def _on_step(self) -> bool:
        infos = self.training_env.unwrapped.reset_infos
        ended = (infos[row][WHOLE_RETURN] for row in np.flatnonzero(self.locals["dones"]))
        self.scores += [score for score in ended if not math.isnan(score)]
        return True


def train(game: str, folder: Path) -> PPO:
    falling, stages = STAGES[game]
    done = max((int(path.stem) for path in folder.glob("*.zip") if int(path.stem) <= stages), default=0)
    model, scores = _model(game, folder, done), Scores()
    model.lr_schedule = lambda _: np.interp(model.num_timesteps, [0, falling * STAGE], [FIRST_RATE, LAST_RATE]).item()
    for stage in range(done + 1, stages + 1):
        began = time.process_time()
        model.learn(STAGE, scores, reset_num_timesteps=False)
        # The zip marks a checkpoint as whole, so it comes last and all at once.
        model.get_vec_normalize_env().save(folder / f"{stage}.pkl")
        model.save(folder / "zip.part", exclude=["lr_schedule"])
        (folder / "zip.part").replace(folder / f"{stage}.zip")
        fit = model.logger.name_to_value["train/explained_variance"]
        score = statistics.fmean(scores.scores[-30:] or [math.nan])
        seconds = time.process_time() - began
        print(f"{game}: {model.num_timesteps:,} steps, score {score:.1f}, R² {fit:.2f}, {seconds:.0f} s", flush=True)
    return model


def _model(game: str, folder: Path, stage: int) -> PPO:
    games = DummyVecEnv([resolve_task(game, {}, Path.cwd()).showing_ram().make] * ENVIRONMENTS)
    if stage:
        env = VecNormalize.load(folder / f"{stage}.pkl", games)
        return PPO.load(folder / f"{stage}.zip", env, device="cpu", seed=stage * ENVIRONMENTS)
    model = PPO(
        "MlpPolicy",
        VecNormalize(games, norm_reward=False),
        learning_rate=FIRST_RATE,
        n_steps=ROLLOUT,
        batch_size=512,
        n_epochs=4,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [256, 128], "activation_fn": torch.nn.ReLU},
        seed=0,
        device="cpu",
    )
    if game == "Enduro":
        # FIRE is its accelerator. Pressed at random, it passes no car, and there is no reward to learn from.
        meanings = games.envs[0].unwrapped.get_action_meanings()
        model.policy.action_net.bias.data += 3 * torch.tensor(["FIRE" in meaning for meaning in meanings])
    return model


def actor_of(model: PPO) -> Mlp:
    normaliser, policy = model.get_vec_normalize_env(), model.policy
    layers = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
    return Mlp(
        weights=[layer.weight.detach().numpy().T.copy() for layer in layers],
        biases=[layer.bias.detach().numpy().copy() for layer in layers],
        activation="ReLU",
        head="argmax",
        input_mean=normaliser.obs_rms.mean,
        input_std=np.sqrt(normaliser.obs_rms.var + normaliser.epsilon),
        action_low=np.zeros(0, np.float32),
        action_high=np.zeros(0, np.float32),
        input_clip=normaliser.clip_obs,
    )


def main(logs: Path, games: list[str]) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments for a dead unit decay into them, and they are slow.
    torch.distributions.Distribution.set_default_validate_args(False)
    for game in games or PAPER_GAMES:
        (folder := logs / "atari" / game).mkdir(parents=True, exist_ok=True)
        model = train(game, folder)
        notes = {"trained_with": f"stable-baselines3 {version('stable_baselines3')}, PPO"}
        actor_of(model).save(BUNDLED_DIR / f"{game}.safetensors", notes | {"trained_steps": str(model.num_timesteps)})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
