"""How often resampled intervals miss under `on_return: resume`, geometric visits and walks, and what they cost."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.coverage_t_ret import missed
from tests.synthetic_worlds import Episodic, Seasons, Wandering, World

REPEATS, TAU = 200, 1000
DIRECT_STEPS = 2000 * TAU  # for one seed, at the default horizon
_TRUTH_TRACES, _TRUTH_VISITS = 24, 3000
_FIRST_SEED = 300_000


def world(noise, epsilon: float, rates: tuple = (1, 1), **more) -> World:
    return World(rates, noise, TAU, epsilon=epsilon, **more)


# Errors are large, so that t_ret is few visits long and a repeat is quick.
RESUMED = {
    "Wanders, memory τ/2": world(Wandering(500), 0.5),
    "Wanders, memory τ": world(Wandering(1000), 0.7),
    "Wanders, memory τ, one task": world(Wandering(1000), 0.7, (1,)),
    "Wanders, memory τ/2, after a warm-up": world(Wandering(500, start=20), 0.5),
    "Wanders, memory τ, rates 1 and 3, geometric visits": world(Wandering(1000), 1, (1, 3), visit_length="geometric"),
    "Wanders faintly under noise, memory 2τ": world(Wandering(2000, 0.25, 10), 0.3),
    "Good seasons, memory τ": world(Seasons(1000), 0.3),
    "Episodes of 2.5τ": world(Episodic(2500), 0.15),
}
# These have only the default pool.
OTHERS = {
    "`reset`, geometric visits that begin slowly": world(
        Wandering(500, start=-2), 0.7, (1, 2), switching="cycle", on_return="reset", visit_length="geometric"
    ),
    "`reset`, a walk along 24 equal rates": world(Wandering(500), 0.4, (1,) * 24, switching="walk", on_return="reset"),
    # Its first stream is just long enough to pass the checks by luck.
    "Wanders, memory 1.5τ, one task": world(Wandering(1500), 0.8, (1,)),
}


@dataclass(frozen=True)
class Case:
    name: str
    world: World
    is_a_tenth: bool = False  # whether the pool has a tenth of the direct method's steps, and may not grow

    def row(self, seed: int) -> tuple[float, ...]:
        steps = DIRECT_STEPS // 10 if self.is_a_tenth else DIRECT_STEPS
        pool = steps // TAU // len(self.world.rates) if self.is_a_tenth else 16
        found = self.world.resampled(seed, pool=pool, budget=steps)
        below, above = (np.inf, np.inf) if found.stopped_by else found.rate_margins
        rates = found.reward_rate - below, found.reward_rate + above
        return found.t_ret, found.t_ret_low, found.t_ret_high, *rates, found.steps_taken


@cache
def truth_of(case_world: World) -> tuple[float, float, float]:
    return case_world.truth(_TRUTH_TRACES, _TRUTH_VISITS, np.random.default_rng(10**6))


def line(case: Case, rows: np.ndarray) -> list[str]:
    (times, lows, highs, rate_lows, rate_highs, steps), (rate, truth, error) = rows.T, truth_of(case.world)
    is_closed = np.isfinite(highs)
    return [
        case.name,
        "a tenth" if case.is_a_tenth else "default",
        f"{steps.mean() / DIRECT_STEPS:.0%}",
        f"{truth:,.0f} ± {error / truth:.1%}",
        f"{times.mean() / truth:.2f}",
        f"{missed(truth, lows, highs):.1%}",
        f"{1 - is_closed.mean():.0%}",
        f"{missed(truth, lows[is_closed], highs[is_closed]):.1%}",
        f"{np.median((highs / lows)[is_closed]):.1f}",
        f"{missed(rate, rate_lows, rate_highs):.1%}",
    ]


def print_world_coverage(workers: int | None = None) -> None:
    headings = (
        "Rewards | Pool | Steps ÷ direct | True t_ret | Mean ÷ true | Missed | Open | Missed if closed | High ÷ low"
    )
    print(f"| {headings} | ρ missed |\n" + "|---" * 10 + "|")
    resumed = [Case(name, each) for name, each in RESUMED.items()]
    cases = [*(replace(case, is_a_tenth=True) for case in resumed), *resumed, *(Case(*each) for each in OTHERS.items())]
    with ProcessPoolExecutor(workers) as pool:
        for number, case in enumerate(cases):
            seeds = range(_FIRST_SEED + number * REPEATS, _FIRST_SEED + (number + 1) * REPEATS)
            print("|", " | ".join(line(case, np.array(list(pool.map(case.row, seeds, chunksize=10))))), "|", flush=True)


if __name__ == "__main__":
    print_world_coverage()
