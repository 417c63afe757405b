"""Where a rollout step's processor time goes, from samples of the stack. It needs a system with `setitimer`."""

import linecache
import signal
import time
from collections import Counter
from pathlib import Path
from traceback import walk_stack

from benchmarks.atari import untrained
from benchmarks.side_by_side import Ratios
from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.hashing import seed_sequence
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES

SECONDS = 8
# A sample goes to the first part that has its call in a line of the stack.
CALLS = {
    "Resets": ("env.reset(",),
    "Policy": ("self.mlp.",),
    "Simulator": ("mujoco.mj_step(", "_ale.act("),
    "Screens": ("_frames.capture(",),
    "Frames": ("_frames.frame(",),
}
PARTS = ("Simulator", "Policy", "Screens", "Frames", "Resets", "The rest")


def part_of(frame) -> str:
    lines = "".join(linecache.getline(each.f_code.co_filename, line or 0) for each, line in walk_stack(frame))
    return next((part for part, calls in CALLS.items() if any(call in lines for call in calls)), "The rest")


def profile(name: str, agent) -> None:
    shard, samples, steps = Shard(agent, name), Counter(), 0
    lanes = shard.reset([seed_sequence(0, lane) for lane in range(LANES)])
    shard.advance(lanes, 2)  # compiles
    signal.signal(signal.SIGPROF, lambda number, frame: samples.update([part_of(frame)]))
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.004, 0.004)
    while time.process_time() - began < SECONDS:
        steps += shard.advance(lanes, 128).rewards.size
    signal.setitimer(signal.ITIMER_PROF, 0)
    total = 1e6 * (time.process_time() - began) / steps
    shares = " | ".join(f"{samples[part] / samples.total():.0%}" for part in PARTS)
    print(f"| {name} | {total:,.0f} | {shares} |", flush=True)


def main() -> Ratios:
    print(f"| Task | µs a step | {' | '.join(PARTS)} |\n" + "|---" * (2 + len(PARTS)) + "|")
    for name in PAPER_TASKS:
        profile(name, load_player("bundled", resolve_task(name, {}, Path.cwd())))
    for game in PAPER_GAMES:
        profile(game, untrained(game)[2])
    return []
