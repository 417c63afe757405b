"""The rate of 64 real worker actors beside that of one. Their environments sleep, so two cores can drive them all."""

import tempfile
import time
from contextlib import closing, nullcontext
from dataclasses import dataclass, field

import numpy as np
from rich.console import Console

from benchmarks.side_by_side import Ratios
from pmt_ray.kinds.mixing.plan import plan_study
from pmt_ray.kinds.mixing.runner import carry_out
from pmt_ray.kinds.table import load_study
from pmt_ray.rollout.dispatch import Dispatcher
from pmt_ray.rollout.private_ray import private_ray
from pmt_ray.storage import Folder
from pmt_ray.study.engine import Engine

WORKERS = 64
# As uneven as the five MuJoCo tasks, and about as slow as Atari games.
STEP_SECONDS = np.array([0.8, 1.5, 2.5, 3.6, 1.2]) / 1000
TASKS = [
    {"env": "tests.toy_envs:Sleeps-v0", "kwargs": {"seconds": seconds, "steps_a_nap": 8, "mean": mean, "noise": 1}}
    for mean, seconds in enumerate(STEP_SECONDS.tolist(), start=1)
]
DIRECT = {"method": "direct", "tau": 1000, "horizon": 1000, "seeds": 1}
RESAMPLED = {"method": "resampled", "tau": 10_000, "pool": 16, "seeds": 3}
# Each study, with one of the same kind that a single worker gets through.
STUDIES = {
    "Direct": (DIRECT, DIRECT | {"horizon": 5, "switching": "cycle"}),
    "Resampled": (RESAMPLED, RESAMPLED | {"tau": 500, "pool": 4, "seeds": 1}),
}


class Muster:
    """A batch with nothing to do but to wait until every worker has started."""

    more_will_come = True

    def __init__(self, pool):
        self.pool = pool

    @property
    def is_done(self) -> bool:
        return self.pool.started == self.pool.most

    def wants(self) -> tuple[int, int]:
        return self.pool.most, self.pool.most

    def look(self) -> None:
        pass

    def employ(self, worker) -> None:
        return None


@dataclass(frozen=True)
class TimedEngine(Engine):
    dispatcher: Dispatcher
    found: dict = field(default_factory=dict)

    def crew(self, players):
        """Start-up is left out: every worker is running, and has loaded the libraries that an environment needs."""
        pool, task = self.dispatcher.pool, next(iter(players.values()))[1].task
        pool.work_through(Muster(pool))
        self.dispatcher.call_each([lambda: task.make().close()] * pool.most, lambda done: None)
        return nullcontext(self.dispatcher)

    def roll_out(self, crew, rollouts) -> None:
        began, ends = time.perf_counter(), []
        crew.roll_out(rollouts, lambda done, seconds_left: ends.append(time.perf_counter() + seconds_left - began))
        asleep = sum(job.steps * rollouts.players[job.player][1].task.kwargs["seconds"] for job in rollouts.jobs)
        self.found.update(seconds=time.perf_counter() - began, steps=rollouts.steps, asleep=asleep, ends=ends)


def rate_of(name: str, keys: dict, dispatcher: Dispatcher) -> float:
    """Seconds of sleep that it gets through in a second, so that a slow task's step counts for more."""
    with tempfile.TemporaryDirectory() as folder:
        engine = TimedEngine(Folder.at(folder), Console(quiet=True), dispatcher)
        carry_out(plan_study(load_study({"tasks": TASKS, "policy": "random", **keys})), engine)
    seconds, steps, asleep, ends = engine.found.values()
    workers = dispatcher.pool.most
    foretold = f"{ends[len(ends) // 10]:.0f}, {ends[len(ends) // 2]:.0f}"
    row = f"{steps:,} | {seconds:.1f} | {foretold} | {steps / seconds:,.0f} | {asleep / seconds / workers:.1%}"
    print(f"| {name} | {workers} | {row} |", flush=True)
    return asleep / seconds


def main() -> Ratios:
    print(
        "| Study | Workers | Steps | Seconds | As foretold after a tenth, and half | Steps a second | Time in steps |"
    )
    print("|---" * 7 + "|")
    with private_ray(WORKERS):
        with closing(Dispatcher({}, 1)) as alone:
            one = {name: rate_of(name, small, alone) for name, (_, small) in STUDIES.items()}
        with closing(Dispatcher({}, WORKERS)) as crowd:
            many = {name: rate_of(name, study, crowd) for name, (study, _) in STUDIES.items()}
            rate_of("Resampled, one seed", RESAMPLED | {"seeds": 1}, crowd)  # Its longest visit sets its time.
    return [
        (f"{name}: {WORKERS} workers ÷ {WORKERS} times one", many[name] / WORKERS / one[name], 0.85) for name in one
    ]
