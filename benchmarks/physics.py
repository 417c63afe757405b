"""MuJoCo steps a second on one core: the plain task, and the same task with `physics`."""

import statistics
from pathlib import Path

from benchmarks.rollouts import ours
from benchmarks.side_by_side import Ratios
from pmt_ray.envs.families import task_of
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.switching_keys import SwitchingKeys
from pmt_ray.envs.task_entry import FACTORS
from pmt_ray.policies.sources import load_player

TURNS = 40
# Factors of very nearly 1 keep the gait, and so show what `physics` itself costs. Other factors change the contacts
# and the falls, and so the simulator's own work.
VARIANTS = [{}, dict.fromkeys(FACTORS, 1 + 1e-12), {"gravity": 0.5}]


def speeds(name: str) -> list[float]:
    keys = SwitchingKeys(tasks=[{"env": name, "physics": physics} for physics in VARIANTS], tau=1)
    measures = [ours(load_player("bundled", task_of(entry, keys, Path.cwd()))) for entry in keys.tasks]
    rounds = [[measure(turn) for measure in measures] for turn in range(1 + TURNS)][1:]  # the first warms up
    return list(map(statistics.harmonic_mean, zip(*rounds, strict=True)))


def main() -> Ratios:
    print("| Task | Plain | Every factor nearly 1 | Share of plain | Half gravity | Share of plain |")
    print("|---" * 6 + "|")
    shares = []
    for name in PAPER_TASKS:
        plain, alike, light = speeds(name)
        shares.append(alike / plain)
        print(f"| {name} | {plain:,.0f} | {alike:,.0f} | {alike / plain:.0%} | {light:,.0f} | {light / plain:.0%} |")
    return [("MuJoCo rollouts with physics ÷ without, worst task", min(shares), 0.95)]
