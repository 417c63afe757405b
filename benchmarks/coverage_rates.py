"""How often the intervals of `estimate` and `compare` hold the truth, beside ArviZ's and emcee's on the same traces."""

import logging
import math
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter

import pmt_ray
from benchmarks.estimate import TASK_RATES, switching
from benchmarks.side_by_side import Measure, Ratios, medians_in_turns
from pmt_ray.hashing import generator
from pmt_ray.mixing.trace_rate import rate_of
from tests.synthetic_traces import RARE, Visits

REPEATS = 1000
STEPS = 20_000
KINDS = ("normal", "lognormal", "rare")
SHAPES = ((200, 1), (STEPS, 1), (20, 1000), (50, 100), (200, 100))

Draw = Callable[[np.random.Generator], np.ndarray]

# Each with its true rate.
TARGETS: dict[str, tuple[Draw, float]] = {
    str(process): (process, process.rate) for process in (Visits(kind, *shape) for kind in KINDS for shape in SHAPES)
}
OTHERS: dict[str, tuple[Draw, float]] = {
    **{str(one): (one, one.rate) for one in (Visits("gamma", 50, 100), Visits("Pareto", 50, 100))},
    "AR(1), 0.99": (lambda rng: lfilter([1], [1, -0.99], rng.normal(size=STEPS + 1000))[1000:], 0),
    "random switching, τ = 100": (partial(switching(100), steps=STEPS), TASK_RATES.mean()),
    "random switching, τ = 1,000": (partial(switching(1000), steps=STEPS), TASK_RATES.mean()),
    "cycle, τ = 100": (partial(switching(100, cycle=True), steps=STEPS), TASK_RATES.mean()),
    "faint slow change": (lambda rng: rng.normal(size=STEPS) + 0.03 * rng.normal(size=20).repeat(1000), 0),
    "faint, 50 visits of 100": (lambda rng: rng.normal(size=5000) + 0.09 * rng.normal(size=50).repeat(100), 0),
    "rare, 50 visits of 100, in noise": (lambda rng: Visits("rare", 50, 100)(rng) + rng.normal(size=5000), RARE),
}


def arviz_error(trace: np.ndarray) -> float:
    import arviz

    return float(np.squeeze(arviz.mcse(trace[None])))


def emcee_error(trace: np.ndarray) -> float:
    import emcee

    return float(np.sqrt(trace.var() * emcee.autocorr.integrated_time(trace, quiet=True)[0] / len(trace)))


RIVALS = (arviz_error, emcee_error)


def print_row(name: str, truth: float, runs: list[tuple[float, ...]], more: str = "") -> float:
    """Each run has our two ends, the plain mean, and the rivals' standard errors. It gives our lead."""
    low, high, mean, *errors = np.array(runs).T
    ours = np.mean((low <= truth) & (truth <= high))
    theirs = [np.mean(np.abs(mean - truth) <= 1.96 * error) for error in errors]
    # The narrowest interval that covers: one that knows the spread of the mean.
    width = np.median(high - low) / (2 * np.quantile(np.abs(mean - truth), 0.95))
    shares = " | ".join(f"{share:.1%}" for share in (ours, *theirs, np.mean(np.isinf(high - low))))
    print(f"| {name} | {shares} | {f'{width:.2f}' if width < math.inf else '–'} |{more}", flush=True)
    return float(ours / max(theirs))


def print_rates() -> list[float]:
    print("| Rewards | pmt-ray | ArviZ | emcee | Open | Width | Cut | Not steady |\n" + "|---" * 8 + "|")
    leads = []
    for name, (draw, truth) in (TARGETS | OTHERS).items():
        rng, runs, flags = generator(0, name), [], []
        for _ in range(REPEATS):
            found = rate_of([trace := draw(rng)], None)
            runs.append((*found.interval(), trace.mean(), *(error(trace) for error in RIVALS)))
            flags.append((found.warm_up > 0, not found.steady))
        leads.append(print_row(name, truth, runs, "".join(f" {share:.1%} |" for share in np.mean(flags, axis=0))))
    return leads


def print_differences() -> list[float]:
    """A pays twice what B does. Paired, they share a draw for each visit, and each adds a smaller one of its own."""
    print("| Difference | pmt-ray | ArviZ | emcee | Open | Width |\n" + "|---" * 6 + "|")
    leads = []
    for process in (Visits(kind, *shape) for kind in KINDS for shape in ((2000, 1), (50, 100))):
        for paired in (False, True):
            name = f"{process}{', paired' * paired}"
            rng, runs = generator(0, name), []
            for _ in range(REPEATS):
                a, b = 2 * process(rng), process(rng)
                if paired:
                    shared = process(rng)
                    a, b = 0.25 * a + 1.5 * shared, 0.25 * b + 0.75 * shared
                found = pmt_ray.compare(a, b, paired)
                errors = (error(a - b) if paired else math.hypot(error(a), error(b)) for error in RIVALS)
                runs.append((found.difference_low, found.difference_high, np.mean(a - b), *errors))
            leads.append(print_row(name, process.rate, runs))
    return leads


def seconds_for_a_trace(call: Callable[[np.ndarray], object], traces: list[np.ndarray]) -> Measure:
    def measure(_: int) -> float:
        began = time.process_time()
        for trace in traces:
            call(trace)
        return (time.process_time() - began) / len(traces)

    call(traces[0])
    return measure


def compare_speed() -> Ratios:
    print("| Steps | Interval on ρ (ms) | ArviZ | emcee | All of `estimate` |\n" + "|---" * 5 + "|")
    ratios, rng = [], np.random.default_rng(0)
    calls = [lambda trace: rate_of([trace], None).interval(), *RIVALS, pmt_ray.estimate]
    for steps in (STEPS, 100_000, 10**6):
        traces = [switching(100)(rng, steps) for _ in range(4 * 10**6 // steps)]
        ours, *theirs, whole = medians_in_turns([seconds_for_a_trace(call, traces) for call in calls])
        print(f"| {steps:,} | " + " | ".join(f"{1000 * one:.1f}" for one in (ours, *theirs, whole)) + " |", flush=True)
        ratios.append(min(theirs) / ours)
    return [("The interval on ρ, speed ÷ the faster of ArviZ and emcee, worst length", min(ratios), 1)]


def main() -> Ratios:
    # Both rivals warn of each short or constant trace.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    leads = print_rates()
    print()
    leads += print_differences()
    print()
    return [
        ("Coverage ÷ the better of ArviZ's and emcee's, worst row", min(leads), 1),
        *compare_speed(),
    ]
