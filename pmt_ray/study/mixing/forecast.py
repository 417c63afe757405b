"""What a plan will cost: steps, disk and time."""

from pmt_ray.rollout.evaluation import measure_speed
from pmt_ray.rollout.jobs import plan_jobs
from pmt_ray.rollout.store import Store
from pmt_ray.study.cost import START_SECONDS, Forecast
from pmt_ray.study.mixing.plan import Plan

# Shared between the agents, so that a study of many tasks is still planned quickly.
_TIMING_SECONDS = 2.0


def forecast(plan: Plan, store: Store, workers: int) -> Forecast:
    """The time comes from a short rollout of each agent on this machine."""
    jobs = plan.jobs_left(store)
    agents = {job.agent for job in jobs}
    speeds = {agent: measure_speed(plan.agents[agent][1], _TIMING_SECONDS / max(5, len(agents))) for agent in agents}
    seconds = [job.steps / speeds[job.agent] for job in jobs]
    starts = sum(trace.reservoir_size for trace in plan.traces)
    return Forecast(
        steps=sum(job.steps for job in plan_jobs(plan.blocks)),
        steps_left=sum(job.steps for job in jobs),
        # Rewards are float64, and those of a simulator hardly compress.
        disk_bytes=sum(8 * block.steps + 1000 for block in plan.blocks) + 8 * starts,
        # A job is never split, so the longest one is a floor.
        seconds=START_SECONDS + max([sum(seconds) / workers, *seconds]),
    )
