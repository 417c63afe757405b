"""Timing contenders in turns, so that a slow spell of the machine falls on all of them."""

import statistics
from collections.abc import Callable, Iterable

ROUNDS = 3

Measure = Callable[[int], float]


def medians_in_turns(measures: list[Measure]) -> list[float]:
    rounds = [[measure(repeat) for measure in measures] for repeat in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def print_speeds(floor: str, tasks: Iterable[tuple[str, list[Measure]]]) -> None:
    """Each task has three measures of steps a second: SB3's loop, ours, and the simulator's `floor`."""
    print(f"| Task | SB3 loop | pmt-ray | {floor} | pmt-ray / SB3 | Bare / SB3 |\n" + "|---" * 6 + "|")
    ratios = []
    for name, measures in tasks:
        sb3, fast, bare = medians_in_turns(measures)
        ratios.append((fast / sb3, bare / sb3))
        print(f"| {name} | {sb3:,.0f} | {fast:,.0f} | {bare:,.0f} | {fast / sb3:.2f} | {bare / sb3:.2f} |", flush=True)
    fast, bare = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | | | {fast:.2f} | {bare:.2f} |")
