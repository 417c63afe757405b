"""The pictures of a mixing report."""

from collections.abc import Iterator, Sequence

from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.rewards import BAND, TASKS, band_picture, task_picture
from pmt_ray.kinds.mixing.report.scaling import SWEEPS, TRAINING, scaling_pictures
from pmt_ray.report.drawing import Picture
from pmt_ray.study.stored_run import Run

NAMES = (BAND, TASKS, TRAINING.name, *(sweep.name for sweep in SWEEPS))


def pictures(runs: Sequence[Run]) -> Iterator[Picture | None]:
    """One at a time, since the running averages read whole traces."""
    overview = Overview(runs)
    scaling = scaling_pictures(overview)
    if len(overview.cells) == 1:
        yield band_picture(overview)
        yield from scaling
    else:
        yield from (*scaling[-1:], *scaling[:-1])
        yield band_picture(overview)
    yield task_picture(overview)
