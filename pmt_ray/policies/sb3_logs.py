"""The returns that an SB3 agent had at the end of its training, from the logs in its folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pmt_ray.envs.atari_ids import FRAMES_IN_A_STEP
from pmt_ray.policies.protocol import Player

_EPISODES = 100  # as in SB3's own running mean


@dataclass(frozen=True)
class Training:
    mean_return: float
    std_return: float
    episodes: int
    log: str


def training_returns(player: Player) -> tuple[Training | None, list[str]]:
    """The player's last returns in training, if they were logged, and a note for each log that cannot be read.

    For a checkpoint, only what was logged before it was saved counts.
    """
    notes: list[str] = []
    steps = player.trained_steps or np.inf
    for pattern, read in (("evaluations.npz", _last_evaluation), ("*monitor.csv", _last_episodes)):
        if not (player.folder and (paths := sorted(player.folder.glob(pattern)))):
            continue
        log = paths[0] if len(paths) == 1 else player.folder / pattern
        try:
            # On Atari, Monitor lies under the frame skip.
            returns = read(log, steps * FRAMES_IN_A_STEP if player.task.game and read is _last_episodes else steps)
        except Exception as error:  # A damaged archive or table can raise almost anything.
            notes.append(
                f"The returns of training are not shown from {log}, which is not as SB3 writes it ({error!r})."
            )
            continue
        if len(returns):
            return Training(float(np.mean(returns)), float(np.std(returns)), len(returns), str(log)), notes
    return None, notes


def _last_evaluation(path: Path, steps: float) -> np.ndarray:
    with np.load(path) as saved:
        return saved["results"][saved["timesteps"] <= steps][-1:].ravel()


def _last_episodes(path: Path, steps: float) -> np.ndarray:
    from stable_baselines3.common.monitor import load_results

    episodes = load_results(str(path.parent)).dropna(subset=["r", "l", "t"])
    return episodes["r"][episodes["l"].cumsum() <= steps].to_numpy(float)[-_EPISODES:]
