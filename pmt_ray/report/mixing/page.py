"""What the page of a mixing study holds."""

from collections.abc import Sequence

from pmt_ray.report.mixing import band, task_rates
from pmt_ray.report.mixing.causes import causes, variance_table
from pmt_ray.report.mixing.cautions import cautions
from pmt_ray.report.mixing.fits import all_fits, fits_table
from pmt_ray.report.mixing.overview import Overview
from pmt_ray.report.mixing.scaling import SWEEPS, TRAINING, scaling_pictures
from pmt_ray.report.page import write_page
from pmt_ray.storage import Folder
from pmt_ray.study.stored_run import Run


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    overview = Overview(runs)
    fits = all_fits(overview)
    folder.write("fits.csv", fits.to_csv(index=False).encode())
    write_page(
        runs,
        folder,
        [band.NAME, task_rates.NAME, TRAINING.name, *(sweep.name for sweep in SWEEPS)],
        lambda: [*scaling_pictures(overview), band.band_picture(overview), task_rates.task_picture(overview)],
        settings=overview.fixed_settings(),
        cautions=cautions(overview),
        results=overview.results_table(in_full=True),
        causes=causes(overview),
        variances=variance_table(overview),
        fits=fits_table(fits),
        tasks=overview.tasks_table(),
    )
