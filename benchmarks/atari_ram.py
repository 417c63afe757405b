"""The bundled Atari agents' steps a second on one core, beside the bare emulator's on the very same frames."""

import statistics
import time
from pathlib import Path

from benchmarks.rollouts import SEEDS, ours
from benchmarks.side_by_side import TURN, Measure, Ratios
from pmt_ray.envs.atari_ids import PAPER_GAMES
from pmt_ray.envs.tasks import resolve_task
from pmt_ray.policies.protocol import Player
from pmt_ray.policies.sources import load_player
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES

TURNS = 20


class Recorder:
    """Stands before an emulator, and notes the action of each frame, or None for a new game."""

    def __init__(self, env):
        self._ale, self.calls, env._ale = env._ale, [], self

    def __getattr__(self, name: str):
        return getattr(self._ale, name)

    def act(self, action, strength: float):
        self.calls.append(action)
        return self._ale.act(action, strength)

    def reset_game(self) -> None:
        self.calls.append(None)
        self._ale.reset_game()


def bare_emulator(player: Player) -> Measure:
    """One emulator alone, replaying the frames that `ours` takes in the same turn."""
    shard, console = Shard(player, "benchmark"), player.task.make()
    console.reset(seed=0)  # One that has never run resumes a saved Qbert differently.
    ale = console.unwrapped.ale
    lanes = shard.reset(SEEDS)
    recorders = [Recorder(lane.env) for lane in lanes]

    def measure(turn: int) -> float:
        states, seconds = [recorder.cloneState() for recorder in recorders], 0.0
        shard.advance(lanes, TURN)
        for state, recorder in zip(states, recorders, strict=True):
            ale.restoreState(state)
            began = time.process_time()
            for action in recorder.calls:
                if action is None:
                    ale.reset_game()
                else:
                    ale.act(action, 1.0)
            seconds += time.process_time() - began
            assert (ale.getRAM() == recorder.getRAM()).all(), "the replay played another game"
            recorder.calls.clear()
        return LANES * TURN / seconds

    return measure


def share_of_bare(name: str, player: Player) -> float:
    measures = ours(player), bare_emulator(player)
    rounds = [[measure(turn) for measure in measures] for turn in range(1 + TURNS)][1:]  # the first warms up
    fast, bare = map(statistics.harmonic_mean, zip(*rounds, strict=True))
    print(f"| {name} | {fast:,.0f} | {bare:,.0f} | {fast / bare:.0%} |", flush=True)
    return fast / bare


def main() -> Ratios:
    print("| Task | pmt-ray | Bare emulator | Share of that |\n|---|---|---|---|")
    shares = [share_of_bare(game, load_player("bundled", resolve_task(game, {}, Path.cwd()))) for game in PAPER_GAMES]
    return [("Bundled Atari rollouts ÷ bare emulator, worst game", min(shares), 0.9)]
