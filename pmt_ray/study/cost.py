"""What a study costs: the form of a forecast, and the refusal of one that is too large."""

from dataclasses import dataclass

from pmt_ray.errors import InputError

# Starting Ray and Tune, and drawing the report.
START_SECONDS = 20


@dataclass(frozen=True)
class Forecast:
    steps: int
    steps_left: int
    disk_bytes: int
    seconds: float


def refuse_over(size: int, limit: int, what: str, keys: str) -> None:
    if size > limit:
        raise InputError(f"The study is too large: it has {size:,} {what}, and the limit is {limit:,}. Lower {keys}.")
