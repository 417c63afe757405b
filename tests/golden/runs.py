"""The golden runs: small stored runs of each kind, whose numbers today's code must give again.

A block, trace or cell is named by a hash that includes a revision. So a file that keeps its name and changes its
numbers shows a revision that was not raised, and users' caches would mix old results with new.
"""

import json
import math
from pathlib import Path

import pyarrow.parquet as pq

STUDIES = sorted(Path(__file__).parent.glob("*.yaml"))
CACHES = ("blocks", "traces", "cells")


def cached_files(folder):
    return {path.relative_to(folder) for cache in CACHES for path in folder.glob(f"{cache}/*")}


def changed_under_one_name(golden, fresh):
    shared = cached_files(golden) & cached_files(fresh)
    return sorted(str(file) for file in shared if not _agree(_content(golden / file), _content(fresh / file)))


def _content(path):
    return json.loads(path.read_text()) if path.suffix == ".json" else pq.read_table(path).to_pydict()


def _agree(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_agree(old[key], new[key]) for key in old.keys() - {"cpu_seconds"})
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_agree, old, new))
    if isinstance(old, float) and isinstance(new, float):
        # CPUs and their libraries round differently.
        return math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-7) or (math.isnan(old) and math.isnan(new))
    return old == new
