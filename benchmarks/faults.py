"""The long fault test: four rounds of every fault, and then the results must equal an undisturbed run's."""

import tempfile
from functools import partial
from pathlib import Path

import pmt_ray
from benchmarks.side_by_side import Ratios
from tests.cluster.faults import survive


def main() -> Ratios:
    with tempfile.TemporaryDirectory() as folder:
        killed = survive(Path(folder), rounds=4, seed=1, run_calmly=partial(pmt_ray.run, quiet=True))
    print(f"Results and stored files are identical after {killed.total()} faults: {dict(killed)}")
    return []
