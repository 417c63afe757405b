"""The pictures of a mixing report."""

from collections.abc import Sequence

from pmt_ray.kinds.mixing.analysis.overview import Overview
from pmt_ray.kinds.mixing.report.rewards import BAND, TASKS, band_picture, task_picture
from pmt_ray.kinds.mixing.report.scaling import SWEEPS, TRAINING, scaling_pictures
from pmt_ray.report.drawing import Picture
from pmt_ray.study.stored_run import Run

NAMES = (BAND, TASKS, TRAINING.name, *(sweep.name for sweep in SWEEPS))


def pictures(runs: Sequence[Run]) -> list[Picture | None]:
    overview = Overview(runs)
    scaling = scaling_pictures(overview)
    if len(overview.cells) == 1:
        return [band_picture(overview), *scaling, task_picture(overview)]
    return [*scaling[-1:], *scaling[:-1], band_picture(overview), task_picture(overview)]
