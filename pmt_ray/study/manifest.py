"""manifest.json marks a folder as ours, and says which format it has and how it was made."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pyarrow.fs import FileType

import pmt_ray
from pmt_ray.errors import InputError
from pmt_ray.storage import DRAFT, Folder, as_json
from pmt_ray.study.lock import LOCK

FORMAT_VERSION = 3
RUN = "pmt-ray run"
COMPARISON = "pmt-ray comparison"
_FILE = "manifest.json"
_PACKAGES = ("gymnasium", "mujoco", "numba", "numpy", "pyarrow", "ray")


def read_manifest(folder: Folder, form: str) -> dict[str, Any] | None:
    """The folder's manifest, or None if it has none of ours for a folder of this form."""
    try:
        manifest = folder.read_json(_FILE)
    except (OSError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != form:
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder.address} has format version {manifest['format_version']}, "
            f"and this pmt-ray reads up to {FORMAT_VERSION}. Upgrade pmt-ray."
        )
    return manifest


def manifest_file(form: str, **contents: Any) -> dict[str, bytes]:
    versions = {"pmt-ray": pmt_ray.__version__, "python": platform.python_version()}
    versions |= {package: version(package) for package in _PACKAGES}
    return {_FILE: as_json({"format": form, "format_version": FORMAT_VERSION, "versions": versions, **contents})}


def lasting(folder: Folder) -> Folder:
    """A Ray job's working directory is a cache that is deleted, so a folder in it moves to ~/pmt-ray."""
    in_cache = re.search(r"/runtime_resources/working_dir_files/[^/]+/?(.*)", folder.root)
    return Folder.at(Path("~/pmt-ray", in_cache[1])) if in_cache else folder


def check_free(folder: Folder, form: str) -> bool:
    """Refuse a folder that holds anyone else's files. Returns whether it is ours already."""
    try:
        if folder.kind_of() == FileType.File:
            raise InputError(f"--out: {folder.address} is a file. Give a new or empty folder.")
        if read_manifest(folder, form):
            return True
        others = [entry for entry in folder.entries() if not _is_litter(entry)]
    except OSError as error:
        raise InputError(f"--out: {folder.address} cannot be read: {error}. Give another folder.") from None
    if others:
        raise InputError(
            f"--out: {folder.address} is not a {form}, and holds other files ({', '.join(others[:3])}). "
            "Nothing was changed. Give a new or empty folder."
        )
    return False


def _is_litter(entry: str) -> bool:
    """What a file browser leaves, or a run that was killed as it began."""
    return entry in (".DS_Store", LOCK) or (entry.startswith(f"{_FILE}.") and entry.endswith(DRAFT))


def claim(folder: Folder, form: str) -> None:
    """Make the folder ours. An earlier run's manifest stays until its results are replaced."""
    if not check_free(folder, form):
        try:
            folder.write_together(manifest_file(form))
        except OSError as error:
            raise InputError(f"--out: {folder.address} cannot be written: {error}. Give another folder.") from None
