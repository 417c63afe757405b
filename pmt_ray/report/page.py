"""report.html, which holds its own pictures, and the same pictures as files beside it."""

import base64
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import jinja2
import matplotlib.style

from pmt_ray.errors import InputError
from pmt_ray.report.drawing import STYLE, Picture
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.manifest import COMPARISON, claim, lasting
from pmt_ray.study.stored_run import Run, by_name, kind_of

_FORMATS = ("png", "pdf")
_LOADER = jinja2.ChoiceLoader([jinja2.PackageLoader("pmt_ray.report"), jinja2.PackageLoader("pmt_ray", "kinds")])
_TEMPLATES = jinja2.Environment(loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined)


def report_folder(runs: Sequence[Run], out: str | None) -> Folder:
    """A single run's own folder. Any other place must be new, empty or an earlier comparison."""
    if len(kinds := sorted(set(map(kind_of, runs)))) > 1:
        raise InputError(f"Runs of the kinds {' and '.join(kinds)} have no axes in common. Compare runs of one kind.")
    only = runs[0].path if len(runs) == 1 else None
    folder = lasting(Folder.at(out or only or address_in(runs[0].path, "../comparison")))
    if folder.address != only:
        claim(folder, COMPARISON)
    return folder


def write_page(
    runs: Sequence[Run],
    folder: Folder,
    figure_names: Collection[str],
    draw: Callable[[], Iterable[Picture | None]],
    **context: Any,
) -> None:
    """Fill in the template of the runs' kind. `figure_names` are all that `draw` may give, for any study."""
    # An earlier report may have had figures that this one has not. A user's own files in figures/ stay.
    for name in figure_names:
        for file_format in _FORMATS:
            folder.remove(f"figures/{name}.{file_format}")

    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = [(picture, _save(picture, folder)) for picture in draw() if picture]

    template = _TEMPLATES.get_template(f"{kind_of(runs[0])}/page.html.jinja")
    folder.write("report.html", template.render(runs=by_name(runs), pictures=pictures, **context).encode())


def _save(picture: Picture, folder: Folder) -> str:
    """Write the picture's files, and return its PNG in base64."""
    files = {file_format: picture.render(file_format) for file_format in _FORMATS}
    for file_format, content in files.items():
        folder.write(f"figures/{picture.name}.{file_format}", content)
    return base64.b64encode(files["png"]).decode()
