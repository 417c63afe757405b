"""Carrying out a plan: a Tune trial for each cell, then the run's tables and manifest."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from rich.console import Console

from pmt_ray.storage import Folder
from pmt_ray.study.cache import read_or_compute
from pmt_ray.study.progress import show_progress
from pmt_ray.study.reinforce.plan import Batch, Plan
from pmt_ray.study.reinforce.seeds import compute
from pmt_ray.study.stored_run import write_run
from pmt_ray.study.trials import run_trials

# Keys that may be empty keep their types, so that runs can be concatenated.
_TYPES = {"steps_per_task": "Int64", "baseline": "string", "replays": "Int64", "reservoir": "Int64"}
_CURVES = {"cell": "int64", "task": "int64", "goal": "string", "step": "int64", "reward_rate": float, "trained": bool}


def carry_out(plan: Plan, folder: Folder, workers: int, console: Console) -> None:
    configs = [cell.columns() for cell in plan.study.cells]
    left = sum(len(batch.repeats) for cell in plan.batches for batch in cell if not folder.exists(batch.path))
    work = f"{left:,} seed{'s' * (left > 1)} to train" if left else "every seed is stored already"
    console.out(f"{plan.study.name}: {len(configs)} cell{'s' * (len(configs) > 1)}, {work}.", highlight=False)

    with show_progress(console, "Training", len(configs), "cells") as on_progress:
        run_trials(folder, configs, partial(_report, folder, plan.batches), workers, on_progress)

    stored = [(cell, folder.read_json(batch.path)) for cell, batches in enumerate(plan.batches) for batch in batches]
    results = [{"cell": cell, **configs[cell], **row} for cell, batch in stored for row in batch["rows"]]
    curves = [{"cell": cell, **row} for cell, batch in stored for row in batch["curves"]]
    tables = {
        "results": pd.DataFrame(results).astype(_TYPES),
        "curves": pd.DataFrame(curves, columns=list(_CURVES)).astype(_CURVES),
    }
    seconds = sum(batch["cpu_seconds"] for _, batch in stored)
    write_run(folder, plan.study, tables, cells=configs, seeds_trained=left, cpu_seconds=seconds)


def _report(folder: Folder, batches: list[list[Batch]], cell: int) -> Iterator[dict[str, float]]:
    stored = [read_or_compute(folder, batch.path, partial(_timed, batch)) for batch in batches[cell]]
    rows = pd.DataFrame(row for batch in stored for row in batch["rows"]).drop(columns="repeat")
    yield rows.mean().to_dict() | {"reward_rate_std": float(rows["reward_rate"].std())}


def _timed(batch: Batch) -> dict[str, Any]:
    began = time.process_time()
    return {**compute(batch), "cpu_seconds": time.process_time() - began}
