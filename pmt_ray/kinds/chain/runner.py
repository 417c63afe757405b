"""Carrying out a chain study: a trial for each cell, which measures each seed's world, and then the run's tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pmt_ray.chains.limits import MOST_DENSE_STATES
from pmt_ray.chains.mdp import smoothed
from pmt_ray.chains.measures import SCALARS, Question
from pmt_ray.chains.myopia import estimate_errors, improvement_run
from pmt_ray.chains.policies import measure_mdp
from pmt_ray.envs.grid_model import exact_model, rooms_and_sites
from pmt_ray.envs.grid_spec import GridSpec
from pmt_ray.envs.grid_world import GridWorld, draw_world
from pmt_ray.kinds.chain.keys import ChainCell
from pmt_ray.storage import Folder
from pmt_ray.study.cache import path_of, read_or_compute
from pmt_ray.study.engine import Engine
from pmt_ray.study.file import Study
from pmt_ray.study.stored_run import write_run

# Raise this with any change to the numbers, so that cached worlds are measured again.
_REVISION = 1
_PLACE_IN_STUDY = ("env", "scale", "nu", "seeds")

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


def seconds_left(cell: ChainCell, folder: Folder) -> float:
    """The seconds that the cell's unstored worlds will take on a 2 GHz core. Dense powers take most of them."""
    states = cell.scaled.num_states
    each = 0.5 + (states / 600) ** 3 * (states <= MOST_DENSE_STATES) + min(states / 300, 30 + states / 5000)
    return each * sum(not folder.exists(WorldMeasure(cell, repeat).path) for repeat in range(cell.seeds))


def carry_out(study: Study[ChainCell], engine: Engine) -> None:
    worlds = [[WorldMeasure(cell, repeat) for repeat in range(cell.seeds)] for cell in study.cells]
    folder, configs = engine.folder, [cell.columns() for cell in study.cells]

    def means_over_seeds(cell: int) -> Iterator[dict[str, Any]]:
        rows = pd.DataFrame(world.result(folder)["row"] for world in worlds[cell])
        yield rows.drop(columns=["notes", "bottleneck_is_bound"]).mean().to_dict()

    engine.say(f"{study.name}: {len(configs)} cell{'s' * (len(configs) > 1)}.")
    costs = [seconds_left(cell, folder) for cell in study.cells]
    engine.run_trials("Measures", configs, means_over_seeds, "cells", costs=costs)

    found = {(cell, world.repeat): world.result(folder) for cell, repeats in enumerate(worlds) for world in repeats}
    rows = [{"cell": cell, **configs[cell], "repeat": repeat, **found[cell, repeat]["row"]} for cell, repeat in found]
    results = ChainCell.typed(pd.DataFrame(rows)).astype({"bottleneck_is_bound": "float64"}).astype(_TYPES)
    tables = {"results": results, **{name: _details(found, name) for name in _DETAILS}}
    write_run(folder, study, tables, cells=configs)


def _details(found: dict[tuple[int, int], dict[str, Any]], name: str) -> pd.DataFrame:
    parts = [pd.DataFrame(result[name]).assign(cell=c, repeat=r) for (c, r), result in found.items() if result[name]]
    return (pd.concat(parts) if parts else pd.DataFrame()).reindex(columns=["cell", "repeat", *_DETAILS[name]])


@dataclass(frozen=True)
class WorldMeasure:
    """The measuring of one seed's world in a cell, which is cached on its own."""

    cell: ChainCell
    repeat: int

    @property
    def path(self) -> str:
        keys = {key: value for key, value in self.cell.hashed_columns().items() if key not in _PLACE_IN_STUDY}
        return path_of(_REVISION, "chain", keys, self.repeat)

    def result(self, folder: Folder) -> dict[str, Any]:
        """The world's row of the results, under `row`, and its rows of each other table, under that name."""
        return read_or_compute(folder, self.path, self._compute)

    def _compute(self) -> dict[str, Any]:
        cell, spec = self.cell, self.cell.scaled
        world = draw_world(spec, cell.seed, self.repeat)
        mdp, (rooms, sites) = smoothed(exact_model(world), cell.smoothing), rooms_and_sites(world)
        region = _region(world, rooms, sites)
        question = Question(
            cell.epsilon, cell.rel_error, start=mdp.start, region=region, tasks=rooms, within_task=sites
        )
        measures = measure_mdp(mdp, cell.policy, cell.exploration, cell.lazy, question)
        improvement = measures.attempt("improvement", lambda: improvement_run(mdp, cell.backups))

        row = {key: math.nan if (value := measures.values[key]) is None else value for key in SCALARS}
        row["max_update_rate"] = 1 / max(row["t_mix"], 1)
        row |= {"paper_bound": paper_bound(spec), "notes": "\n".join(measures.notes)}
        stationary, occupancy = measures.values["stationary"], {}
        if stationary is not None and self.repeat == 0:
            room, down, across = np.indices((spec.rooms, spec.size, spec.size)).reshape(3, -1)
            shares = np.bincount(rooms * spec.size**2 + sites, stationary)
            is_goal = world.goals[room] == down * spec.size + across
            columns = {"room": room, "row": down, "column": across, "is_goal": is_goal, "probability": shares}
            occupancy = {name: values.tolist() for name, values in columns.items()}
        errors = estimate_errors(measures.long_run) if measures.long_run else []
        return {"row": row, "occupancy": occupancy, "estimate_errors": errors, "improvement": improvement or []}


def paper_bound(spec: GridSpec) -> int:
    """The paper's lower bound on the diameter, up to a factor (examples 1 and C.1 to C.3).

    It is the length of a turn, times the number of turns.
    """
    return (spec.tau or spec.size) * spec.turns


def _region(world: GridWorld, rooms: NDArray[np.int64], sites: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The region of Definition 1: the first room, or the goal's half of an only room."""
    if len(world.goals) > 1:
        return rooms == 0
    return (2 * (sites // world.size) < world.size) == (2 * (world.goals[0] // world.size) < world.size)
