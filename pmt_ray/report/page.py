"""report.html, which holds its own pictures, and its pictures and summary as files beside it."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

import jinja2

from pmt_ray.errors import InputError
from pmt_ray.report.exports import as_csv, as_latex
from pmt_ray.report.figures import Draw, figure_files, rendered
from pmt_ray.report.methods import bibtex, with_citations
from pmt_ray.report.summary import Summary
from pmt_ray.storage import Folder, InMemory, address_in
from pmt_ray.study.manifest import COMPARISON, claim, lasting
from pmt_ray.study.outputs import PAGE
from pmt_ray.study.stored_run import Run, by_name, kind_of

_FOR_A_PAPER = ("summary.csv", "summary.tex", "methods.tex", "methods.bib")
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


def page_paths(figure_names: Iterable[str]) -> list[str]:
    """All that `page_files` may give beside the page."""
    return [*_FOR_A_PAPER, *figure_files(figure_names)]


def page_files(
    runs: Sequence[Run], summary: Summary, draw: Draw, notes: Sequence[str] = (), **context: Any
) -> dict[str, bytes]:
    """The summary's files, the figures, and the template of the runs' kind filled in.

    `notes` are for what is good to know, but calls for no action as the summary's warnings do.
    """
    files, drawn = rendered(draw)
    methods, entries = with_citations(summary.methods), bibtex(runs)
    page = _TEMPLATES.get_template(f"{kind_of(runs[0])}/page.html.jinja").render(
        runs=by_name(runs),
        is_stored=not isinstance(runs[0].path, InMemory),
        summary=summary,
        notes=notes,
        pictures=[(picture, base64.b64encode(png).decode()) for picture, png in drawn],
        latex_methods=methods,
        bibtex=entries,
        **context,
    )
    latex = as_latex(summary.table(), summary.numeric_places(), summary.caption())
    contents = (as_csv(summary.frame()), latex, f"{methods}\n".encode(), f"{entries}\n".encode())
    return files | dict(zip(_FOR_A_PAPER, contents, strict=True)) | {PAGE: page.encode()}
