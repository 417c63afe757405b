"""The results that a folder holds already, and keeping them when others are to replace them."""

import logging
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress

import pyarrow as pa

from pmt_ray.hashing import digest
from pmt_ray.rollout.store import EARLIER
from pmt_ray.storage import DamagedError, Folder, address_in, table_in
from pmt_ray.study.manifest import MANIFEST, RUN, read_manifest
from pmt_ray.study.outputs import PAGE, RESULTS

# Adding cells or seeds to a study changes these in the rows that it had.
_MOVED_BY_WIDENING = (
    "cell",
    "search",
    "seeds",
    "cell_reward_rate_low",
    "cell_reward_rate_high",
    "t_ret_low",
    "t_ret_high",
    "cell_t_ret",
    "cell_t_ret_low",
    "cell_t_ret_high",
)


def kind_held(folder: Folder) -> str | None:
    """The kind of study whose results the folder holds, or None if it holds none."""
    if "study" in (manifest := read_manifest(folder, RUN) or {}):
        return manifest.get("kind", "mixing")
    results = _results_in(folder)
    return results["kind"][0].as_py() if results and "kind" in results.column_names else None


def keep_if_replaced(folder: Folder, tables: Mapping[str, bytes], report_paths: Iterable[str]) -> None:
    """Copy the folder's outputs aside, and say so, unless each row of its results is among those of `tables`."""
    results = _results_in(folder)
    if results and _is_within(results, table_in(tables[RESULTS])):
        return
    # Named by its content, so that going to and fro between two studies makes two copies.
    copy = f"{EARLIER}/{digest(folder.read(RESULTS))[:8]}"
    if not folder.exists(f"{copy}/{MANIFEST}"):
        names = filter(folder.exists, [*report_paths, PAGE, *sorted(tables, key=MANIFEST.__eq__)])
        folder.write_together({f"{copy}/{name}": folder.read(name) for name in names})
    address = address_in(folder.address, copy)
    text = f"{folder.address} held other results, which this run replaces. Their tables and report are in {address}."
    if results and "study" in (read_manifest(Folder.at(address), RUN) or {}):
        text += f" To have them back: pmt report {shlex.quote(address)}"
    logging.getLogger(__name__).warning(text)


def _results_in(folder: Folder) -> pa.Table | None:
    with suppress(FileNotFoundError, DamagedError):
        return folder.read_table(RESULTS)
    return None


def _is_within(old: pa.Table, new: pa.Table) -> bool:
    names = [name for name in old.column_names if name not in _MOVED_BY_WIDENING]
    if not set(names) <= set(new.column_names):
        return False
    old_rows, new_rows = ({tuple(row.values()) for row in table.select(names).to_pylist()} for table in (old, new))
    return old_rows <= new_rows
