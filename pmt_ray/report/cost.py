"""The last lines of `pmt plan`."""

from rich.filesize import decimal

from pmt_ray.storage import Folder
from pmt_ray.study.cost import Forecast
from pmt_ray.study.progress import duration


def print_cost(
    cost: Forecast, cells: str, rows: int, folder: Folder, workers: int, cores: str = "on 2 GHz cores"
) -> None:
    left = f", of which {cost.steps_left:,} are not yet in {folder.address}" if cost.steps_left != cost.steps else ""
    print(f"Cells: {cells}, making {rows:,} rows of results")
    print(f"Steps: {cost.steps:,}{left}")
    print(f"Disk:  about {decimal(cost.disk_bytes)}")
    print(f"Time:  about {duration(cost.seconds)} with {workers} worker{'s' * (workers > 1)} {cores}")
