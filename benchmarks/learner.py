"""A learner's trial against the plain SB3 script that it equals, and the share of a trial that evaluation takes.

The two advance in turns, so that a slow spell of the machine falls on both. The trial's time includes its saving.
"""

import tempfile
import time

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.side_by_side import Ratios
from pmt_ray.api import plan_study
from pmt_ray.kinds.table import load_study
from pmt_ray.storage import Folder

# Half of the default, which leaves less time to spread a trial's fixed costs over.
STEPS = 50_000
CASES = {
    "PPO, CartPole": (PPO, "CartPole-v1", 1),
    "PPO, CartPole, 8 environments": (PPO, "CartPole-v1", 8),
    "PPO, HalfCheetah": (PPO, "HalfCheetah-v4", 1),
    "DQN, CartPole": (DQN, "CartPole-v1", 1),
}


class TakesTurns(BaseCallback):
    """Keeps a trial level with the script, and counts its processor time."""

    def __init__(self, reports):
        super().__init__()
        self._reports, self._steps, self.seconds = reports, 0, 0.0

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        while self._steps < min(self.num_timesteps, STEPS):
            self._advance()

    def _on_training_end(self) -> None:
        while self._steps < float("inf"):
            self._advance()

    def _advance(self) -> None:
        began = time.process_time()
        self._steps = next(self._reports, {"timesteps_total": float("inf")})["timesteps_total"]
        self.seconds += time.process_time() - began


def trial_of(algorithm, env: str, count: int, steps: int):
    agents = {algorithm.__name__: {"n_envs": count}}
    study = load_study({"kind": "learner", "tasks": [env], "agents": agents, "tau": "episode", "steps": steps})
    (cell,) = plan_study(study).cells
    return cell.trial(cell.points[0], 0)


def main() -> Ratios:
    torch.set_num_threads(1)
    print("| Case | Script, steps/s | Trial, steps/s | Ratio | Evaluation's share |\n" + "|---" * 5 + "|")
    ratios, shares = [], []
    with tempfile.TemporaryDirectory() as place:
        folder = Folder.at(place)
        for name, (algorithm, env, count) in CASES.items():
            list(trial_of(algorithm, env, 1, 1).reports(folder))  # to import and compile
            trial = trial_of(algorithm, env, count, STEPS)
            turns, began = TakesTurns(trial.reports(folder)), time.process_time()
            model = algorithm("MlpPolicy", make_vec_env(env, count), seed=trial.seed).learn(STEPS, turns)
            script = time.process_time() - began - turns.seconds
            evaluation = folder.read_json(trial.path)["cpu_seconds"]["evaluation"]
            ratios.append(script / (turns.seconds - evaluation))
            shares.append(evaluation / turns.seconds)
            speed = model.num_timesteps / script
            print(f"| {name} | {speed:,.0f} | {speed * ratios[-1]:,.0f} | {ratios[-1]:.2f} | {shares[-1]:.0%} |")
    return [
        ("A learner's trial, evaluation aside ÷ a plain SB3 script, worst case", min(ratios), 0.9),
        ("The share of such a trial that is not evaluation, worst case", 1 - max(shares), 0.75),
    ]
