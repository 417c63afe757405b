"""report.html, which holds its own pictures, and the same pictures as files beside it."""

import base64
import posixpath
import warnings
from collections.abc import Sequence

import jinja2
import matplotlib.style

from pmt_ray.report import band, task_rates
from pmt_ray.report.causes import causes, variance_table
from pmt_ray.report.cautions import cautions
from pmt_ray.report.drawing import STYLE, Picture
from pmt_ray.report.fits import all_fits, fits_table
from pmt_ray.report.overview import Overview
from pmt_ray.report.scaling import SWEEPS, TRAINING, scaling_pictures
from pmt_ray.storage import Folder
from pmt_ray.study.manifest import COMPARISON, claim
from pmt_ray.study.stored_run import Run

_FORMATS = ("png", "pdf")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pmt_ray", "report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def report_folder(runs: Sequence[Run], out: str | None) -> Folder:
    """A single run's own folder. Any other place must be new, empty or an earlier comparison."""
    only = runs[0].path if len(runs) == 1 else None
    folder = Folder.at(out or only or posixpath.join(posixpath.dirname(runs[0].path), "comparison"))
    if folder.address != only:
        claim(folder, COMPARISON)
    return folder


def write_report(runs: Sequence[Run], folder: Folder) -> None:
    overview = Overview(runs)
    # An earlier report may have had figures that this one has not. A user's own files in figures/ stay.
    for name in (band.NAME, task_rates.NAME, TRAINING.name, *(sweep.name for sweep in SWEEPS)):
        for file_format in _FORMATS:
            folder.remove(f"figures/{name}.{file_format}")

    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = [*scaling_pictures(overview), band.band_picture(overview), task_rates.task_picture(overview)]
        embedded = [(picture, _save(picture, folder)) for picture in pictures if picture]

    fits = all_fits(overview)
    folder.write("fits.csv", fits.to_csv(index=False).encode())
    page = _TEMPLATES.get_template("page.html.jinja").render(
        runs=overview.runs,
        settings=overview.fixed_settings(),
        cautions=cautions(overview),
        results=overview.results_table(in_full=True),
        causes=causes(overview),
        variances=variance_table(overview),
        fits=fits_table(fits),
        tasks=overview.tasks_table(),
        pictures=embedded,
    )
    folder.write("report.html", page.encode())


def _save(picture: Picture, folder: Folder) -> str:
    """Write the picture's files, and return its PNG in base64."""
    files = {file_format: picture.render(file_format) for file_format in _FORMATS}
    for file_format, content in files.items():
        folder.write(f"figures/{picture.name}.{file_format}", content)
    return base64.b64encode(files["png"]).decode()
