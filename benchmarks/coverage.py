"""The resampled method's bias and coverage on synthetic tasks, against very long direct traces."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from tests.synthetic import Tasks

PRECISION = 0.05
HORIZON = 150_000
SPREAD = (0.1, 1, 10)
# The tasks, how many direct traces give their truth, the first pools to try, and the repeats of each.
CASES = {
    "Equal rates": (Tasks((1, 1, 1), noise=2), 10, [16], 200),
    "Rates 0.1, 1, 10": (Tasks(SPREAD, noise=2), 250, [16], 200),
    "The same in a cycle": (Tasks(SPREAD, noise=2, switching="cycle"), 10, [16], 200),
    "Rare rewards": (Tasks(SPREAD, noise=2, jackpots=1 / 20), 150, [100, 16], 100),
}


def main() -> None:
    print(
        "| Case | True t_ret | `pool` | Repeats | Bias | Coverage | Median visits | Stopped by |\n" + "|---" * 8 + "|"
    )
    with ProcessPoolExecutor() as workers:
        for name, (tasks, traces, pools, repeats) in CASES.items():
            truth, error = tasks.truth(traces, HORIZON, np.random.default_rng(10**6))
            for pool in pools:
                found = workers.map(partial(tasks.resampled, precision=PRECISION, pool=pool), range(repeats))
                times, factors, counts, reasons = map(np.array, zip(*found, strict=True))
                covered = (times / factors <= truth) & (truth <= times * factors)
                stops = ", ".join(f"{reason} {count}" for reason, count in Counter(reasons).most_common())
                print(
                    f"| {name} | {truth:,.0f} ± {error / truth:.1%} | {pool} | {repeats} "
                    f"| {times.mean() / truth - 1:+.1%} | {covered.mean():.1%} "
                    f"| {np.median(counts.sum(axis=1)):,.0f} | {stops} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
