"""What a study costs: its forecast as `pmt plan` prints it, and the refusal of one that is too large."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.filesize import decimal

from pmt_ray.errors import InputError
from pmt_ray.storage import Folder
from pmt_ray.study.progress import duration

# Starting Ray and Tune, and drawing the report.
START_SECONDS = 10
# Spent in the driver, so more workers do not shorten it.
TUNE_SECONDS_FOR_A_TRIAL = 0.15


@dataclass(frozen=True)
class Forecast:
    steps: int
    steps_left: int
    disk_bytes: int
    seconds: float


def spread(pieces: Sequence[float], workers: int) -> float:
    """The seconds that `workers` take over pieces of work. None is split, so the longest is a lower bound."""
    return max([sum(pieces) / workers, *pieces])


def wall_seconds(trials: Sequence[float], workers: int) -> float:
    """The seconds that a whole run takes, given the seconds of work in each of its trials."""
    return START_SECONDS + len(trials) * TUNE_SECONDS_FOR_A_TRIAL + spread(trials, workers)


def refuse_over(size: int, limit: int, what: str, keys: str) -> None:
    """Refuse a study that has more than `limit` of `what`, and name the `keys` to lower."""
    if size > limit:
        raise InputError(f"The study is too large: it has {size:,} {what}, and the limit is {limit:,}. Lower {keys}.")


def print_cost(
    cost: Forecast, cells: str, rows: int, folder: Folder, workers: int, cores: str = "on 2 GHz cores"
) -> None:
    left = f", of which {cost.steps_left:,} are not yet in {folder.address}" if cost.steps_left != cost.steps else ""
    print(f"Cells: {cells}, making {rows:,} rows of results")
    print(f"Steps: {cost.steps:,}{left}")
    print(f"Disk:  about {decimal(cost.disk_bytes)}")
    print(f"Time:  about {duration(cost.seconds)} with {workers} worker{'s' * (workers > 1)} {cores}")
