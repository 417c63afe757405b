"""Carrying out a chain study: a Tune trial for each cell, then the run's tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pmt_ray.chains.measures import SCALARS
from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.kinds.chain.world import WorldMeasure
from pmt_ray.study.engine import Engine
from pmt_ray.study.file import Study
from pmt_ray.study.stored_run import write_run

_DETAILS = {
    "occupancy": ["room", "row", "column", "is_goal", "probability"],
    "estimate_errors": ["h", "worst_error", "mean_error"],
    "improvement": ["step", "transient", "greedy_gain", "limiting"],
}
# A column has one type in every run, whether or not its values were skipped.
_TYPES = {
    **dict.fromkeys((*SCALARS, "exponent"), "float64"),
    **{"num_states": "int64", "bottleneck_is_bound": "boolean", "switching": "string"},
}


def carry_out(study: Study[ChainCell], engine: Engine) -> None:
    worlds = [[WorldMeasure(cell, repeat) for repeat in range(cell.seeds)] for cell in study.cells]
    folder, configs = engine.folder, [cell.columns() for cell in study.cells]

    def means_over_seeds(cell: int) -> Iterator[dict[str, Any]]:
        rows = pd.DataFrame(world.result(folder)["row"] for world in worlds[cell])
        yield rows.drop(columns=["notes", "bottleneck_is_bound"]).mean().to_dict()

    engine.say(f"{study.name}: {len(configs)} cell{'s' * (len(configs) > 1)}.")
    engine.run_trials("Measures", configs, means_over_seeds, "cells")

    found = {(cell, world.repeat): world.result(folder) for cell, repeats in enumerate(worlds) for world in repeats}
    rows = [{"cell": cell, **configs[cell], "repeat": repeat, **found[cell, repeat]["row"]} for cell, repeat in found]
    results = ChainCell.typed(pd.DataFrame(rows)).astype({"bottleneck_is_bound": "float64"}).astype(_TYPES)
    tables = {"results": results, **{name: _details(found, name) for name in _DETAILS}}
    write_run(folder, study, tables, cells=configs)


def _details(found: dict[tuple[int, int], dict[str, Any]], name: str) -> pd.DataFrame:
    parts = [pd.DataFrame(result[name]).assign(cell=c, repeat=r) for (c, r), result in found.items() if result[name]]
    return (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=["cell", "repeat", *_DETAILS[name]])
