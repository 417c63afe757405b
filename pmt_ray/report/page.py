"""report.html, which holds its own pictures, and the same pictures as files beside it."""

import base64
from collections.abc import Sequence
from typing import Any

import jinja2

from pmt_ray.errors import InputError
from pmt_ray.report.figures import Draw, rendered
from pmt_ray.storage import Folder, address_in
from pmt_ray.study.manifest import COMPARISON, claim, lasting
from pmt_ray.study.outputs import PAGE
from pmt_ray.study.stored_run import Run, by_name, kind_of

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


def page_files(runs: Sequence[Run], draw: Draw, **context: Any) -> dict[str, bytes]:
    """The figures, and the template of the runs' kind filled in."""
    files, drawn = rendered(draw)
    pictures = [(picture, base64.b64encode(png).decode()) for picture, png in drawn]
    template = _TEMPLATES.get_template(f"{kind_of(runs[0])}/page.html.jinja")
    return files | {PAGE: template.render(runs=by_name(runs), pictures=pictures, **context).encode()}
