"""The long fault test: after many faults, on a disk and on S3, the results must equal an undisturbed run's.

python -m benchmarks.faults [disk] [s3]
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pmt_ray
from benchmarks.side_by_side import Ratios
from tests.cluster.faults import survive
from tests.cluster.s3 import HAS_SEAWEED

SEEDS = {"disk": 1, "s3": 2}


def main(stores: Sequence[str] = ()) -> Ratios:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    for store in stores or SEEDS:
        if store == "s3" and not HAS_SEAWEED:
            print("s3: left out. It needs SeaweedFS's weed, from conda-forge, on PATH.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            struck = survive(Path(folder), 7, SEEDS[store], partial(pmt_ray.run, quiet=True), on_s3=store == "s3")
        print(f"{store}: results and stored files are identical after {struck.total()} faults: {dict(struck)}")
    return []


if __name__ == "__main__":
    main(sys.argv[1:])
