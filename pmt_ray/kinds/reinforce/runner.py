"""Running a reinforce study: a trial for each cell, which trains its seeds in batches, and then the run's tables."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from pmt_ray.agents.reinforce.learner import Reinforce
from pmt_ray.agents.reinforce.lifetime import Learner, Lifetime
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator
from pmt_ray.kinds.reinforce.keys import ReinforceCell
from pmt_ray.kinds.reinforce.plan import SeedBatch, batches_of, missing_batches
from pmt_ray.storage import Folder
from pmt_ray.study.cache import read_or_compute
from pmt_ray.study.engine import Engine
from pmt_ray.study.file import Study
from pmt_ray.study.stored_run import write_run

_CURVES = {"cell": "int64", "task": "int64", "goal": "string", "step": "int64", "reward_rate": float, "trained": bool}


def carry_out(study: Study[ReinforceCell], engine: Engine) -> None:
    folder, configs = engine.folder, [cell.columns() for cell in study.cells]
    by_cell = list(map(batches_of, study.cells))
    missing = [missing_batches(cell, folder) for cell in study.cells]
    left = sum(len(batch.repeats) for cell in missing for batch in cell)
    work = f"{left:,} seed{'s' * (left > 1)} to train" if left else "every seed is stored already"
    engine.say(f"{study.name}: {len(configs)} cell{'s' * (len(configs) > 1)}, {work}.")

    costs = [sum(batch.seconds for batch in cell) for cell in missing]
    engine.run_trials("Training", configs, partial(_report, folder, by_cell), "cells", costs=costs)

    stored = [(cell, folder.read_json(batch.path)) for cell, batches in enumerate(by_cell) for batch in batches]
    results = [{"cell": cell, **configs[cell], **row} for cell, batch in stored for row in batch["rows"]]
    curves = [{"cell": cell, **row} for cell, batch in stored for row in batch["curves"]]
    tables = {
        "results": ReinforceCell.typed(pd.DataFrame(results)),
        "curves": pd.DataFrame(curves, columns=list(_CURVES)).astype(_CURVES),
    }
    seconds = sum(batch["cpu_seconds"] for _, batch in stored)
    write_run(folder, study, tables, cells=configs, seeds_trained=left, cpu_seconds=seconds)


def _report(folder: Folder, batches: list[list[SeedBatch]], cell: int) -> Iterator[dict[str, float]]:
    stored = [read_or_compute(folder, batch.path, partial(compute, batch)) for batch in batches[cell]]
    rows = pd.DataFrame(row for batch in stored for row in batch["rows"]).drop(columns="repeat")
    yield rows.mean().to_dict() | {"reward_rate_std": float(rows["reward_rate"].std())}


def progression_of(cell: ReinforceCell, repeat: int) -> Progression:
    """The goals of one repeat. They are the same in every cell, so that cells can be compared seed by seed."""
    seed = int(generator(cell.seed, "cube", repeat).integers(2**63))
    return Progression(seed, cell.size, cell.num_tasks, cell.switching)


def compute(batch: SeedBatch) -> dict[str, Any]:
    cell, began, rows, curves = batch.cell, time.process_time(), [], []
    for repeat in batch.repeats:
        progression = progression_of(cell, repeat)
        life = Lifetime(_learner(cell, progression), progression, cell.course, 0 if repeat else batch.tracked)
        rows.append({"repeat": repeat, **life.measure()})
        curves += life.curves
    return {"rows": rows, "curves": curves, "cpu_seconds": time.process_time() - began}


def _learner(cell: ReinforceCell, progression: Progression) -> Learner:
    if cell.learner != "ppo":
        return Reinforce(progression, cell.course, cell.settings)
    # Only this learner needs torch, which takes seconds to import.
    from pmt_ray.agents.reinforce.ppo import Ppo

    return Ppo(progression, cell.course, cell.settings)
