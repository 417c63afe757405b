"""The smallest study, from the command to its report, beside a script that starts the same Ray for one empty trial.

python -m benchmarks.startup [OTHER_CHECKOUT]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import ray  # noqa: F401  It puts its own psutil on the path.

# isort: split
import psutil

from benchmarks.side_by_side import ROUNDS, Ratios
from pmt_ray.rollout.process import ONE_THREAD

HERE = Path(__file__).parent.parent
STUDY = "{tasks: [CartPole-v1], policy: random, tau: 10, horizon: 10, seeds: 1}"
EMPTY_TRIAL = """
import os, sys
from ray import tune
from pmt_ray.rollout.cluster import connected

os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"  # One of them would import torch.
with connected():
    results = tune.Tuner(lambda config: {"score": 1}, run_config=tune.RunConfig(storage_path=sys.argv[1])).fit()
assert results[0].metrics["score"] == 1
"""
SECONDS_BETWEEN_LOOKS = 0.05


def timed(checkout: Path, *arguments: str) -> tuple[float, float]:
    """Seconds by the clock, and those of processor time in all its processes."""
    # As in a user's shell, where Python keeps its bytecode.
    unset = {"PYTHONDONTWRITEBYTECODE", "RAY_ADDRESS", *ONE_THREAD}
    environment = {key: value for key, value in os.environ.items() if key not in unset} | {"PYTHONPATH": str(checkout)}
    used: dict[psutil.Process, float] = {}
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        command = psutil.Popen([sys.executable, *arguments], cwd=checkout, env=environment, stdout=log, stderr=log)
        # Nothing waits for Ray's workers to end, so the system adds their time to no parent's.
        while command.poll() is None:
            for process in [command, *command.children(recursive=True)]:
                with suppress(psutil.Error):
                    used[process] = sum(process.cpu_times()[:2])
            time.sleep(SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - began
        if command.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read())
    return seconds, sum(used.values())


def smallest_study(checkout: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "smallest.yaml")).write_text(STUDY)
        return timed(checkout, "-m", "pmt_ray", "run", str(study), "--out", f"{folder}/run")


def empty_trial(checkout: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return timed(checkout, "-c", EMPTY_TRIAL, folder)


def main(other: Path | None = None) -> Ratios:
    contenders = [("The smallest study", smallest_study, HERE), ("Ray and one empty trial", empty_trial, HERE)]
    if other:
        contenders.append(("The other checkout's smallest study", smallest_study, other))
    # The first round fills the caches of Python, numba and matplotlib.
    rounds = [[measure(checkout) for _, measure, checkout in contenders] for _ in range(1 + ROUNDS)][1:]
    print("| What | Seconds | CPU-seconds |\n|---|---|---|")
    medians = [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
    for (name, *_), (seconds, cpu_seconds) in zip(contenders, medians, strict=True):
        print(f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} |")
    return [
        (f"{name} ÷ the smallest study, in {unit}", theirs / ours, None)
        for (name, *_), times in zip(contenders[1:], medians[1:], strict=True)
        for unit, theirs, ours in zip(("seconds", "CPU-seconds"), times, medians[0], strict=True)
    ]


if __name__ == "__main__":
    for what, ratio, _ in main(*(Path(path).absolute() for path in sys.argv[1:])):
        print(f"{what}: {ratio:.2f}")
