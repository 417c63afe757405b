"""manifest.json marks a folder as ours, and says which format it has and how it was made."""

import platform
from importlib.metadata import version
from typing import Any

from pyarrow.fs import FileType

import pmt_ray
from pmt_ray.errors import InputError
from pmt_ray.storage import Folder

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


def write_manifest(folder: Folder, form: str, **contents: Any) -> None:
    versions = {"pmt-ray": pmt_ray.__version__, "python": platform.python_version()}
    versions |= {package: version(package) for package in _PACKAGES}
    folder.write_json(_FILE, {"format": form, "format_version": FORMAT_VERSION, "versions": versions, **contents})


def check_free(folder: Folder, form: str) -> bool:
    """Refuse a folder that holds anyone else's files. Returns whether it is ours already."""
    if "/runtime_resources/working_dir_files/" in folder.root:
        raise InputError(f"--out: {folder.address} is in a Ray job's temporary folder. Give an absolute path or a URI.")
    try:
        if folder.kind_of() == FileType.File:
            raise InputError(f"--out: {folder.address} is a file. Give a new or empty folder.")
        if read_manifest(folder, form):
            return True
        others = [entry for entry in folder.entries() if entry != ".DS_Store"]
    except OSError as error:
        raise InputError(f"--out: {folder.address} cannot be read: {error}. Give another folder.") from None
    if others:
        raise InputError(
            f"--out: {folder.address} is not a {form}, and holds other files ({', '.join(others[:3])}). "
            "Nothing was changed. Give a new or empty folder."
        )
    return False


def claim(folder: Folder, form: str) -> None:
    """Make the folder ours. An earlier run's manifest stays until its results are replaced."""
    if not check_free(folder, form):
        try:
            write_manifest(folder, form)
        except OSError as error:
            raise InputError(f"--out: {folder.address} cannot be written: {error}. Give another folder.") from None
