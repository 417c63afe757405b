"""`pmt estimate`: its memory and time through the real command, and how often its interval holds the truth."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.signal import lfilter

from benchmarks.side_by_side import Measure, Ratios, medians_in_turns
from pmt_ray import estimate, return_mixing_times

TASK_RATES = np.array([1.8, 3.6, 4.4, 5.1, 0.4])
TRUTH_STEPS = 2 * 10**7
TRACES_BY_LENGTH = {3: 400, 15: 400, 50: 400, 300: 200, 3000: 100}  # lengths are in units of t_ret

# The command, and then its peak resident memory (Linux). Not getrusage, whose peak is inherited from the parent.
MEASURED_COMMAND = """
import atexit, re, sys
from pmt_ray.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""

# The command as it would be if it took its quantiles from SciPy, and ran compiled loops on a trace of any length.
EAGER_COMMAND = """
import scipy.special
from pmt_ray.cli import app
from pmt_ray.mixing import return_times
return_times._COMPILED_FROM = 0
app()
"""

Draw = Callable[[np.random.Generator, int], np.ndarray]


def autoregressive(rng: np.random.Generator, steps: int) -> np.ndarray:
    return 10 + lfilter([1], [1, -0.9], rng.normal(size=steps + 200))[200:]


def switching(tau: int, cycle: bool = False) -> Draw:
    def draw(rng: np.random.Generator, steps: int) -> np.ndarray:
        visits = steps // tau + 6
        rates = np.resize(TASK_RATES, visits) if cycle else rng.choice(TASK_RATES, visits)
        return np.repeat(rates, tau)[rng.integers(5 * tau) :][:steps] + rng.normal(size=steps)

    return draw


# Each has a known reward rate, and a relative error.
PROCESSES: dict[str, tuple[Draw, float, float]] = {
    "Independent": (lambda rng, steps: rng.normal(1, 1, steps), 1, 0.1),
    "Sparse, 1 step in 20 pays": (lambda rng, steps: 1.0 * (rng.random(steps) < 0.05), 0.05, 0.43),
    "AR(1), 0.9": (autoregressive, 10, 0.1),
    "Random switching, τ = 5": (switching(5), TASK_RATES.mean(), 0.1),
    "Random switching, τ = 100": (switching(100), TASK_RATES.mean(), 0.5),
    "Cycle, τ = 20": (switching(20, cycle=True), TASK_RATES.mean(), 0.1),
}


def measure(label: str, path: Path, repeats: int = 1) -> None:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", MEASURED_COMMAND, "estimate", path], text=True)
        seconds.append(time.perf_counter() - began)
    print(f"| {label} | {np.median(seconds):.2f} | {int(output.split()[-1]) * 1024 / 1e6:.0f} |", flush=True)
    path.unlink()


def print_costs(folder: Path) -> None:
    rewards = switching(1000)(np.random.default_rng(0), 10**8)
    print("| File | Seconds | Peak memory (MB) |\n|---|---|---|")
    np.save(folder / "small.npy", rewards[: 10**5])
    measure("10⁵ rewards, .npy (median of 5)", folder / "small.npy", repeats=5)
    np.savetxt(folder / "small.csv", rewards[: 10**5])
    measure("10⁵ rewards, .csv (median of 5)", folder / "small.csv", repeats=5)
    pq.write_table(pa.table({"reward": rewards[: 10**5]}), folder / "small.parquet")
    measure("10⁵ rewards, .parquet (median of 5)", folder / "small.parquet", repeats=5)
    np.savetxt(folder / "medium.csv", rewards[: 10**6], fmt="%.6f")
    measure("10⁶ rewards, .csv", folder / "medium.csv")
    np.save(folder / "large.npy", rewards)
    measure("10⁸ rewards, .npy", folder / "large.npy")
    table = pa.table({"step": np.arange(len(rewards)), "reward": rewards})
    with pq.ParquetWriter(folder / "large.parquet", table.schema) as writer:
        writer.write_table(table, row_group_size=len(rewards))
    groups = pq.read_metadata(folder / "large.parquet").num_row_groups
    measure(f"10⁸ rewards, .parquet, two columns in {groups} row groups", folder / "large.parquet")


def command_seconds(path: Path, program: tuple[str, str] = ("-m", "pmt_ray")) -> Measure:
    """Of processor time, which other work disturbs less than the clock."""

    def measure_once(_: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.check_output([sys.executable, *program, "estimate", path])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return measure_once


def compare_start_up(folder: Path) -> Ratios:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"reward": switching(100)(rng, 10**4)})
    np.save(folder / "start.npy", table["reward"])
    table.to_csv(folder / "start.csv", index=False)
    table.to_parquet(folder / "start.parquet")
    lengths = rng.integers(10, 40, 400)
    pd.DataFrame({"r": rng.normal(lengths), "l": lengths, "t": lengths.cumsum() / 100}).to_csv(
        folder / "monitor.csv", index=False
    )
    print("| 10⁴ steps | Processor seconds | With numba and SciPy loaded | Share of that |\n|---|---|---|---|")
    shares = []
    for name in ("start.npy", "start.csv", "start.parquet", "monitor.csv"):
        measures = [command_seconds(folder / name), command_seconds(folder / name, ("-c", EAGER_COMMAND))]
        measures[1](0)  # compiles
        ours, eager = medians_in_turns(measures)
        shares.append(ours / eager)
        print(f"| {name.removeprefix('start')} | {ours:.2f} | {eager:.2f} | {shares[-1]:.2f} |", flush=True)
    return [("`pmt estimate` on a small file, speed ÷ with numba and SciPy loaded, worst file", 1 / max(shares), 2)]


def compare_csv(folder: Path) -> Ratios:
    rewards = switching(1000)(np.random.default_rng(0), 10**6)
    np.save(folder / "same.npy", rewards)
    table = pd.DataFrame({"reward": rewards}).rename_axis("step")
    table.to_csv(folder / "one.csv", index=False)
    table.to_csv(folder / "two.csv")
    files = {".npy": "same.npy", ".csv, one column": "one.csv", ".csv, `step,reward`": "two.csv"}
    seconds = dict(zip(files, medians_in_turns([command_seconds(folder / f) for f in files.values()]), strict=True))
    print("| 10⁶ rewards | Processor seconds | ÷ .npy |\n|---|---|---|")
    for label, taken in seconds.items():
        print(f"| {label} | {taken:.1f} | {taken / seconds['.npy']:.2f} |", flush=True)
    npy = seconds.pop(".npy")
    return [("`pmt estimate` on 10⁶ rewards, speed on CSV ÷ on .npy, worst file", npy / max(seconds.values()), 0.5)]


def long_run_t_ret(draw: Draw, rate: float, rel_error: float, rng: np.random.Generator) -> float:
    """With the true rate, and only starts that have a long future."""
    starts = rng.integers(TRUTH_STEPS * 9 // 10, size=10**6)
    return float(return_mixing_times(draw(rng, TRUTH_STEPS), rel_error * rate, starts, rate).mean())


def print_coverage() -> None:
    print("| Process | Long-run t_ret | Length ÷ t_ret | Traces | Flagged short | Median t_ret ÷ truth ", end="")
    print("| Covered | Covered if not flagged | No upper end | Median high ÷ low |\n" + "|---" * 10 + "|")
    for name, (draw, rate, rel_error) in PROCESSES.items():
        rng = np.random.default_rng(1)
        truth = long_run_t_ret(draw, rate, rel_error, rng)
        for length, traces in TRACES_BY_LENGTH.items():
            # An absolute error, so that the truth is the same for every trace.
            found = [estimate(draw(rng, round(length * truth)), epsilon=rel_error * rate) for _ in range(traces)]
            t_ret, low, high = np.transpose([(one.t_ret, one.t_ret_low, one.t_ret_high) for one in found])
            short, covered = np.array([one.short_horizon for one in found]), (low <= truth) & (truth <= high)
            unflagged = f"{covered[~short].mean():.0%}" if (~short).sum() >= 20 else "–"
            print(
                f"| {name} | {truth:.0f} | {length:,} | {traces} | {short.mean():.0%} | {np.median(t_ret) / truth:.2f} "
                f"| {covered.mean():.0%} | {unflagged} | {np.isinf(high).mean():.0%} | {np.median(high / low):.2f} |",
                flush=True,
            )


def main() -> Ratios:
    with tempfile.TemporaryDirectory() as folder:
        print_costs(Path(folder))
        print()
        ratios = compare_start_up(Path(folder))
        print()
        ratios += compare_csv(Path(folder))
    print()
    print_coverage()
    return ratios
