"""Timing contenders in turns, so that a slow spell of the machine falls on all of them."""

import statistics
import time
from collections.abc import Callable, Iterable

ROUNDS = 3
TURN = 50  # steps in each environment

Measure = Callable[[int], float]
# What a benchmark adds to the summary: what is compared, the ratio, and its target if it has one.
Ratios = list[tuple[str, float, float | None]]


def medians_in_turns(measures: list[Measure]) -> list[float]:
    rounds = [[measure(repeat) for measure in measures] for repeat in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def steps_a_second(take_turn: Callable[[], object], steps: int) -> Measure:
    """Of processor time, which counts every thread, and which other work disturbs less than the clock."""

    def measure(turn: int) -> float:
        began = time.process_time()
        take_turn()
        return steps / (time.process_time() - began)

    return measure


def compare_rollouts(suite: str, floor: str, tasks: Iterable[tuple[str, list[Measure]]], turns: int) -> Ratios:
    """Each task has four measures of steps a second: SB3's loop, EnvPool's, ours, and the `floor`."""
    print(f"| Task | SB3 loop | EnvPool | pmt-ray | {floor[0].upper()}{floor[1:]} | Share of that |")
    print("|---" * 6 + "|")
    ratios = []
    for name, measures in tasks:
        rounds = [[measure(turn) for measure in measures] for turn in range(1 + turns)][1:]  # the first warms up
        sb3, pool, fast, bare = map(statistics.harmonic_mean, zip(*rounds, strict=True))
        ratios.append((fast / sb3, fast / pool, fast / bare))
        print(f"| {name} | {sb3:,.0f} | {pool:,.0f} | {fast:,.0f} | {bare:,.0f} | {fast / bare:.0%} |", flush=True)
    over_sb3, over_pool, over_bare = zip(*ratios, strict=True)
    return [
        (f"{suite} rollouts ÷ SB3's loop, geometric mean", statistics.geometric_mean(over_sb3), None),
        (f"{suite} rollouts ÷ EnvPool, geometric mean", statistics.geometric_mean(over_pool), None),
        (f"{suite} rollouts ÷ {floor}, worst task", min(over_bare), 0.85),
    ]
