"""How often the interval on resampled t_ret misses the t_ret of long direct traces, is open, or is needlessly wide."""

import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pmt_ray.kinds.mixing.measures import trial_metrics
from tests.synthetic import Rare, Tasks, falls, gamma, lognormal, normal, pareto

REPEATS = 400
# Loose, so that a pool can stop while it is small, when its error is least well known.
PRECISION, BUDGET_VISITS = 0.4, 3072
RATES = {"one": (1,), "equal": (1, 1, 1), "different": (0.1, 1, 10)}
_TRUTH_TRACES, _TRUTH_STEPS = 40, 10**6
_FIRST_SEED = 200_000
_COLUMNS = ("t_ret", "t_ret_low", "t_ret_high")


def each_step(factors, rel_error: float) -> Tasks:
    return Tasks(RATES["equal"], noise=0, tau=50, rel_error=rel_error, factors=factors)


def each_visit(factors, rel_error: float) -> Tasks:
    return Tasks(RATES["equal"], noise=0, tau=5, rel_error=rel_error, factors=factors, per_visit=True)


# Errors are large, so that t_ret is few visits long and a repeat is quick.
FAMILIES = [
    ("Normal", each_step(partial(normal, deviation=2), 0.25)),
    ("Normal", each_visit(normal, 0.2)),
    ("Lognormal", each_step(lognormal, 0.3)),
    ("Lognormal", each_visit(lognormal, 0.9)),
    ("Rare, 1 in 100", each_step(Rare(0.01), 0.7)),
    ("Rare, 1 in 20", each_visit(Rare(0.05), 0.9)),
]
# The rule was not designed on these.
OTHERS = [
    ("Gamma, shape ½", each_visit(gamma, 0.7)),
    ("Pareto, index 3", each_visit(pareto, 0.5)),
    ("Falls, 1 in 5", each_visit(falls, 0.2)),
    ("Normal, and a jackpot 1 in 50", replace(each_visit(normal, 0.6), jackpots=1 / 50)),
]


@dataclass(frozen=True)
class Case:
    name: str
    tasks: Tasks
    pool: int = 16
    precision: float | None = None

    def row(self, seed: int) -> tuple[float, ...]:
        found = self.tasks.resampled(seed, self.precision, self.pool, BUDGET_VISITS * self.tasks.tau)
        return found.t_ret, found.t_ret_low, found.t_ret_high, sum(found.visits)


def cases() -> Iterator[Case]:
    """Each family meets each kind of tasks, pool and error, but not each mixture of them."""
    for name, tasks in FAMILIES:
        one_way, other_way = tasks, replace(tasks, absolute=True)
        if not tasks.per_visit:
            one_way, other_way = other_way, one_way
        different = {"rates": RATES["different"], "rel_error": max(0.6, tasks.rel_error)}
        yield Case(name, other_way)
        if tasks.per_visit:
            yield Case(name, replace(other_way, rates=RATES["one"]))
        yield Case(name, replace(one_way, **different))
        yield Case(name, one_way, pool=128)
        yield Case(name, one_way, precision=PRECISION)
    yield from (Case(name, tasks) for name, tasks in OTHERS)


@cache
def truth_of(tasks: Tasks) -> tuple[float, float]:
    return tasks.truth(_TRUTH_TRACES, _TRUTH_STEPS // tasks.tau, np.random.default_rng(10**6))


def missed(truth: float, lows: np.ndarray, highs: np.ndarray) -> float:
    """As a share of the repeats that have a result."""
    return np.mean(((truth < lows) | (highs < truth))[~np.isnan(highs)])


def over_narrowest(times: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> float:
    """The median width, over that of the narrowest pair of factors that would have covered 95% of these repeats."""
    logs = np.sort(np.log(times[~np.isnan(times)]))
    apart = math.ceil(0.95 * len(logs)) - 1
    return np.nanmedian(np.log(highs / lows)) / (logs[apart:] - logs[:-apart]).min()


def means_of_three(rows: np.ndarray) -> np.ndarray:
    """The ends of the interval of each repeat's mean with the two before it."""
    named = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    means = (trial_metrics([named[at - back] for back in range(3)], subsets_differ=False) for at in range(len(rows)))
    return np.transpose([(mean["t_ret_low"], mean["t_ret_high"]) for mean in means])


def line(case: Case, rows: np.ndarray) -> list[str]:
    tasks, (times, lows, highs, visits) = case.tasks, rows.T
    truth, error = truth_of(replace(tasks, absolute=False))
    width = over_narrowest(times, lows, highs)
    return [
        case.name,
        "visit" if tasks.per_visit else "step",
        next(name for name, rates in RATES.items() if rates == tasks.rates),
        "`epsilon`" if tasks.absolute else "`rel_error`",
        f"grown to {np.median(visits) / len(tasks.rates):,.0f}" if case.precision else str(case.pool),
        f"{truth:,.1f} ± {error / truth:.1%}",
        f"{missed(truth, lows, highs):.1%}",
        f"{np.isinf(highs).mean():.1%}",
        f"{np.isnan(times).mean():.0%}",
        f"{width:.2f}" if math.isfinite(width) else "open",
        f"{missed(truth, *means_of_three(rows[:, :3])):.1%}",
    ]


def print_t_ret_coverage(workers: int | None = None) -> None:
    print(
        "| Rewards | Drawn each | Rates | Error | Pool | True t_ret | Missed | Open | No result | Width ÷ narrowest "
        "| Mean of 3 seeds missed |\n" + "|---" * 11 + "|"
    )
    with ProcessPoolExecutor(workers) as pool:
        for number, case in enumerate(cases()):
            seeds = range(_FIRST_SEED + number * REPEATS, _FIRST_SEED + (number + 1) * REPEATS)
            print("|", " | ".join(line(case, np.array(list(pool.map(case.row, seeds, chunksize=10))))), "|", flush=True)


if __name__ == "__main__":
    print_t_ret_coverage()
