"""Training and measuring the seeds of one batch. Seeds share nothing, so batching leaves no mark."""

from typing import Any

from pmt_ray.agents.reinforce.learner import Reinforce
from pmt_ray.agents.reinforce.lifetime import Learner, Lifetime
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator
from pmt_ray.study.reinforce.cell import Cell
from pmt_ray.study.reinforce.plan import Batch


def progression_of(cell: Cell, repeat: int) -> Progression:
    """A repeat has the same goals in every cell, so that cells can be compared seed by seed."""
    seed = int(generator(cell.seed, "cube", repeat).integers(2**63))
    return Progression(seed, cell.size, cell.num_tasks, cell.switching)


def compute(batch: Batch) -> dict[str, list[dict[str, Any]]]:
    cell, rows, curves = batch.cell, [], []
    for repeat in batch.repeats:
        progression = progression_of(cell, repeat)
        life = Lifetime(_learner(cell, progression), progression, cell.course, 0 if repeat else batch.tracked)
        rows.append({"repeat": repeat, **life.measure()})
        curves += life.curves
    return {"rows": rows, "curves": curves}


def _learner(cell: Cell, progression: Progression) -> Learner:
    if cell.learner != "ppo":
        return Reinforce(progression, cell.course, cell.settings)
    # Only this learner needs torch, which takes seconds to import.
    from pmt_ray.agents.reinforce.ppo import Ppo

    return Ppo(progression, cell.course, cell.settings)
