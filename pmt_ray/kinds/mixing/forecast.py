"""What a mixing study will cost. Times come from a short rollout of each player on this machine."""

import time
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from pmt_ray.hashing import seed_sequence
from pmt_ray.kinds.mixing.plan import CellPlan, Plan
from pmt_ray.kinds.mixing.vetting import Vetting
from pmt_ray.mixing.law import t_ret_law
from pmt_ray.mixing.stitching import MOST_VISITS_TO_MIX
from pmt_ray.policies.protocol import Player
from pmt_ray.rollout.in_this_process import InThisProcess
from pmt_ray.rollout.jobs import Job, plan_jobs
from pmt_ray.rollout.lanes import Shard
from pmt_ray.rollout.layout import LANES
from pmt_ray.rollout.store import Store
from pmt_ray.silence import named_if_slow
from pmt_ray.study.cost import Forecast, spread, wall_seconds

# Shared between the players, so that a study of many tasks is still planned quickly.
_TIMING_SECONDS = 2.0
_TIMED_LANES = 4
# Rough costs on one core. benchmarks/forecasts.py checks what they add up to.
_BLOCK_SECONDS, _ROW_SECONDS, _READ_STEP_SECONDS = 0.004, 0.01, 2e-7
_STITCHING_SECONDS, _STITCHED_VISIT_SECONDS = 0.1, 8e-4


@dataclass(frozen=True)
class _Pace:
    """Seconds to make an instance, to reset it and to step it, and a rough mean and variance of its rewards."""

    make: float
    reset: float
    step: float
    rate: float
    variance: float


def as_it_would_run(plan: Plan, store: Store) -> tuple[Plan, set[str]]:
    """With the warnings and the refusals of its probes, and the players whose jobs divide. Nothing is written."""
    vetting = Vetting(plan, store)
    probes = vetting.probes()
    findings = InThisProcess().probe(probes, plan.players)
    settled = vetting.settle(probes, findings)[0]
    return settled, {key for key, pace in vetting.paces(settled, probes, findings).items() if pace.divides}


def forecast(plan: Plan, store: Store, workers: int, divisible: Container[str] = ()) -> Forecast:
    jobs, seconds_each = plan.jobs_left(store), _TIMING_SECONDS / max(5, len(plan.players))
    paces = {key: _pace_of(player, label, seconds_each) for key, (label, player) in plan.players.items()}
    # The driver makes each task once, and then its probe makes two instances.
    checks = sum(pace.make for pace in paces.values()) + spread([2 * pace.make for pace in paces.values()], workers)
    of_jobs = list(_rollout_seconds(jobs, paces, workers))
    least = (seconds * _least_share(job, divisible) for job, seconds in zip(jobs, of_jobs, strict=True))
    rollouts = max([sum(of_jobs) / workers, *least])
    left = set(plan.traces_left(store))
    trials = [
        _analysis_seconds(planned, paces) * any(r.trace in left for r in planned.repeats) for planned in plan.cells
    ]
    starts = sum(trace.reservoir_size for trace in plan.traces)
    return Forecast(
        steps=sum(job.steps for job in plan_jobs(plan.blocks)),
        steps_left=sum(job.steps for job in jobs),
        # Rewards are float64, and those of a simulator hardly compress.
        disk_bytes=sum(8 * block.steps + 1000 for block in plan.blocks) + 8 * starts,
        seconds=checks + rollouts + wall_seconds(trials, workers),
    )


def _rollout_seconds(jobs: list[Job], paces: Mapping[str, _Pace], workers: int) -> Iterator[float]:
    """A worker makes a player's instances for its first job, and keeps them unless a stream resumes."""
    begun: Counter[str] = Counter()
    holders = max(1, workers // max(1, len({job.player for job in jobs})))
    for job in jobs:
        pace, resets = paces[job.player], len(job.lengths())
        made = min(resets, LANES) if job.resumes or begun[job.player] < holders else 0
        begun[job.player] += 1
        yield made * pace.make + resets * pace.reset + job.steps * pace.step + len(job.blocks) * _BLOCK_SECONDS


def _least_share(job: Job, divisible: Container[str]) -> float:
    """Of its time, on any number of workers."""
    return job.lengths().max() / job.steps if job.player in divisible else 1.0


def _analysis_seconds(planned: CellPlan, paces: Mapping[str, _Pace]) -> float:
    cell, own = planned.cell, [paces[player.fingerprint] for player in planned.players]
    seconds = _ROW_SECONDS + cell.steps_per_repeat * _READ_STEP_SECONDS
    if cell.method == "resampled":
        rates = np.array([pace.rate for pace in own])
        variance = rates.var() * (cell.size > 1) + np.mean([pace.variance for pace in own]) / cell.tau
        visits = t_ret_law(variance, cell.problem.epsilon_at(rates.mean()))
        seconds += _STITCHING_SECONDS + _STITCHED_VISIT_SECONDS * visits * (visits < MOST_VISITS_TO_MIX)
    return cell.seeds * seconds


def _pace_of(player: Player, label: str, seconds: float) -> _Pace:
    """On one thread, like a worker."""
    seeds = [seed_sequence(0, "speed", lane) for lane in range(_TIMED_LANES)]
    with named_if_slow(player.describe(label)), closing(Shard(player, label)) as shard:
        began = time.perf_counter()
        shard.reset(seeds)
        made = time.perf_counter()
        lanes = shard.reset(seeds)
        reset = time.perf_counter() - made
        parts = [shard.advance(lanes, 1).rewards]  # Only then has the policy loaded its libraries.
        with threadpool_limits(1):
            stepping = time.perf_counter()
            while (elapsed := time.perf_counter() - stepping) < seconds:
                parts.append(shard.advance(lanes, 8).rewards)
    rewards = np.hstack(parts)
    make, step = max(0.0, made - began - reset) / len(seeds), elapsed / rewards[:, 1:].size
    return _Pace(make, reset / len(seeds), step, float(rewards.mean()), float(rewards.var()))
