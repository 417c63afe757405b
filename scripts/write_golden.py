"""Write the golden runs in tests/golden/ again. It refuses numbers that changed without a new revision.

Usage: python -m scripts.write_golden [STUDY_NAME...]
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pmt_ray
from tests.golden.runs import STUDIES, cached_files, changed_under_one_name


def write_golden(study: Path) -> None:
    golden = study.with_suffix("")
    with TemporaryDirectory() as name:
        fresh = Path(name)
        tables = pmt_ray.run(study, fresh, quiet=True).tables
        if changed := changed_under_one_name(golden, fresh):
            sys.exit(f"{study.name}: the numbers in {changed[0]} changed. Raise the nearest _REVISION first.")
        shutil.rmtree(golden, ignore_errors=True)
        for file in (*cached_files(fresh), "manifest.json", *(f"{table}.parquet" for table in tables)):
            (golden / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(fresh / file, golden / file)


if __name__ == "__main__":
    for study in STUDIES:
        if study.stem in sys.argv[1:] or not sys.argv[1:]:
            write_golden(study)
