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


def compare_rollouts(
    suite: str, floors: dict[str, float | None], tasks: Iterable[tuple[str, list[Measure]]], turns: int
) -> Ratios:
    """Each task has measures of steps a second: SB3's loop, EnvPool's, ours, and each of `floors`.

    `floors` gives the share of each that we aim at, if any.
    """
    headings = "".join(f" {floor[0].upper()}{floor[1:]} | Share of that |" for floor in floors)
    print(f"| Task | SB3 loop | EnvPool | pmt-ray |{headings}")
    print("|---" * (4 + 2 * len(floors)) + "|")
    ratios = []
    for name, measures in tasks:
        rounds = [[measure(turn) for measure in measures] for turn in range(1 + turns)][1:]  # the first warms up
        sb3, pool, fast, *bare = map(statistics.harmonic_mean, zip(*rounds, strict=True))
        ratios.append([fast / other for other in (sb3, pool, *bare)])
        shares = "".join(f" {floor:,.0f} | {fast / floor:.0%} |" for floor in bare)
        print(f"| {name} | {sb3:,.0f} | {pool:,.0f} | {fast:,.0f} |{shares}", flush=True)
    over_sb3, over_pool, *over_floors = zip(*ratios, strict=True)
    return [
        (f"{suite} rollouts ÷ SB3's loop, geometric mean", statistics.geometric_mean(over_sb3), None),
        (f"{suite} rollouts ÷ EnvPool, geometric mean", statistics.geometric_mean(over_pool), None),
        *(
            (f"{suite} rollouts ÷ {floor}, worst task", min(over), target)
            for (floor, target), over in zip(floors.items(), over_floors, strict=True)
        ),
    ]
