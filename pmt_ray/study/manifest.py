"""manifest.json marks a folder as ours, and says which format it has and how it was made.

A folder's *form* is `RUN`, or `COMPARISON` for a report that sets several runs side by side.
"""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pyarrow.fs import FileType

import pmt_ray
from pmt_ray.errors import InputError
from pmt_ray.rollout.store import EARLIER
from pmt_ray.storage import DamagedError, Folder, as_json, draft_of, is_draft
from pmt_ray.study.lock import LEASES_ON_DISK, LOCK

FORMAT_VERSION = 6
RUN = "pmt-ray run"
COMPARISON = "pmt-ray comparison"
MANIFEST = "manifest.json"
_PACKAGES = ("gymnasium", "mujoco", "numba", "numpy", "pyarrow", "ray")
# What a run of any kind writes, by which its folder is known when the manifest is lost.
_CACHES, _EXPERIMENTS = ("blocks", "traces", "cells", "probes", "learners"), ("tune", "reporting", "searches")
_CACHED = re.compile(r"[0-9a-f]{32}(\.parquet|\.json|)")
_OUTPUTS = re.compile(
    rf"figures|{EARLIER}|manifest\.json|report\.html|\w+\.(parquet|csv)|(summary|\w*regret)\.tex|methods\.(tex|bib)"
)


def read_manifest(folder: Folder, form: str) -> dict[str, Any] | None:
    """The folder's manifest, or None if it has none of ours for a folder of this form."""
    if folder.kind_of(MANIFEST) != FileType.File:
        return None
    try:
        manifest = folder.read_json(MANIFEST)
    except DamagedError:
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != form or "format_version" not in manifest:
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder.address} has format version {manifest['format_version']}, "
            f"and this pmt-ray reads up to {FORMAT_VERSION}. Upgrade pmt-ray."
        )
    return manifest


def manifest_file(form: str, **contents: Any) -> dict[str, bytes]:
    """A manifest with these `contents` and the versions in use, as a file for `Folder.write_together`."""
    versions = {"pmt-ray": pmt_ray.__version__, "python": platform.python_version(), **_package_versions()}
    manifest = {"format": form, "format_version": FORMAT_VERSION, "versions": versions, **contents}
    return {MANIFEST: as_json(manifest, as_given=True)}


@cache  # Each is a search of Python's whole path.
def _package_versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def lasting(folder: Folder) -> Folder:
    """The folder to use for `folder`. One in a Ray job's working directory, which Ray deletes, moves to ~/pmt-ray."""
    in_cache = re.search(r"/runtime_resources/working_dir_files/[^/]+/?(.*)", folder.root)
    return Folder.at(Path("~/pmt-ray", in_cache[1])) if in_cache else folder


def check_free(folder: Folder, form: str) -> bool:
    """Whether the folder has our manifest already. One that holds anyone else's files is refused."""
    try:
        if folder.kind_of() == FileType.File:
            raise InputError(f"--out: {folder.address} is a file. Give a new or empty folder.")
        if read_manifest(folder, form):
            return True
        others, advice = [entry for entry in folder.entries() if not _is_litter(entry)], ""
        if others and form == RUN and has_lost_its_manifest(folder):
            others = [entry for entry in others if not _is_of_a_run(folder, entry)]
            advice = " If it is a run that lost its manifest, move those files out, and its work will be reused."
    except OSError as error:
        raise InputError(f"--out: {folder.address} cannot be read: {error}. Give another folder.") from None
    if others:
        raise InputError(
            f"--out: {folder.address} is not a {form}, and holds other files ({', '.join(others[:3])}). "
            f"Nothing was changed. Give a new or empty folder.{advice}"
        )
    return False


def has_lost_its_manifest(folder: Folder) -> bool:
    """Whether a folder without our manifest holds a run's stored work, and no one else's manifest."""
    with suppress(FileNotFoundError, DamagedError):
        manifest = None if folder.kind_of(MANIFEST) == FileType.Directory else folder.read_json(MANIFEST)
        if not isinstance(manifest, dict) or manifest.get("format") != RUN:
            return False
    return any(_is_of_a_run(folder, cache) for cache in _CACHES)


def _is_of_a_run(folder: Folder, entry: str) -> bool:
    if entry not in (*_CACHES, *_EXPERIMENTS):
        return bool(_OUTPUTS.fullmatch(entry))
    if folder.kind_of(entry) != FileType.Directory:
        return False
    if entry in _EXPERIMENTS:
        return folder.exists(f"{entry}/cell_0000")
    return any(map(_CACHED.fullmatch, folder.entries(entry)))


def _is_litter(entry: str) -> bool:
    """Whether a file browser, or a run that was killed, left this entry."""
    return entry in (".DS_Store", LOCK, LEASES_ON_DISK) or is_draft(entry)


def claim(folder: Folder, form: str) -> None:
    """Make the folder ours, and try each right that a run needs. An earlier manifest stays as long as its results."""
    is_ours, scratch = check_free(folder, form), draft_of(MANIFEST)
    try:
        folder.write(scratch, b"{}")
        folder.read(scratch)
        folder.remove(scratch)
        if not is_ours:
            folder.write_together(manifest_file(form))
    except OSError as error:
        raise InputError(f"--out: {folder.address} cannot be written: {error}. Give another folder.") from None
