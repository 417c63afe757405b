"""Runs the benchmarks that are named, or all of them, and ends with one table of their ratios.

python -m benchmarks [NAME...]
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from benchmarks.side_by_side import Ratios
from pmt_ray.rollout.process import ONE_THREAD

NAMES = (
    "rollouts physics atari atari_ram step_profile estimator stitching estimate measure coverage_rates chains "
    "rho_learning reinforce learner aggregator scaling workers startup probes forecasts faults"
)


def run(name: str) -> Ratios:
    return import_module(f"benchmarks.{name}").main()


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES.split()):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {NAMES}.")
    os.environ.update(ONE_THREAD)
    ratios: Ratios = []
    for name in names:
        print(f"\n## {name}\n", flush=True)
        # A process each, so that none inherits another's memory or threads.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            ratios += fresh.submit(import_module("benchmarks.__main__").run, name).result()
    print("\n| What | Ratio | Target | Met |\n|---|---|---|---|")
    for what, ratio, target in ratios:
        verdict = f"{target:g} | {'yes' if ratio >= target else 'no'}" if target else "|"
        print(f"| {what} | {ratio:,.{0 if ratio >= 20 else 2}f} | {verdict} |")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES.split())
