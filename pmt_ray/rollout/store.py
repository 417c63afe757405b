"""Blocks and traces as Parquet files in a run's folder. docs/reference/results.md gives the format."""

import posixpath
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.rollout.steps import Steps, Tally
from pmt_ray.storage import Folder, address_in, as_parquet, parquet_in, table_in

T = TypeVar("T")

# In a run's folder, it holds a folder for each set of results that another replaced.
EARLIER = "earlier-results"
_ROW_GROUP_STEPS = 1 << 16
_UPLOADS_AT_ONCE = 8


def holds_earlier_results(folder: Folder) -> bool:
    return bool(re.search(f"/{EARLIER}/[0-9a-f]{{8}}$", folder.root))


def block_path(name: str) -> str:
    return f"blocks/{name}.parquet"


def trace_path(name: str) -> str:
    return f"traces/{name}.parquet"


def _column(values: NDArray[np.float64]) -> pa.Array:
    """An Arrow array in which NaN is null. `pa.array` would import pandas, which a worker has no other use for."""
    values = np.ascontiguousarray(values, np.float64)
    are_valid = np.packbits(~np.isnan(values), bitorder="little")
    return pa.Array.from_buffers(pa.float64(), len(values), [pa.py_buffer(are_valid), pa.py_buffer(values)])


def block_file(steps: Steps) -> bytes:
    table = pa.table({"reward": _column(steps.rewards), "episode_return": _column(steps.episode_returns)})
    return as_parquet(table, row_group_size=_ROW_GROUP_STEPS, use_dictionary=False)


def steps_in(block_file: bytes) -> Steps:
    table = table_in(block_file)
    return Steps(table["reward"].to_numpy(), table["episode_return"].to_numpy())


@dataclass(frozen=True)
class Store:
    folder: Folder

    def __post_init__(self) -> None:
        if holds_earlier_results(self.folder):  # Their rollouts stay in the run's folder.
            root, address = posixpath.normpath(self.folder.path("../..")), address_in(self.folder.address, "../..")
            object.__setattr__(self, "folder", replace(self.folder, root=root, address=address))

    def block_names(self) -> set[str]:
        return self._names("blocks")

    def trace_names(self) -> set[str]:
        return self._names("traces")

    def has_block(self, name: str) -> bool:
        return self.folder.exists(block_path(name))

    def write_blocks(self, by_name: Mapping[str, bytes]) -> None:
        files = {block_path(name): content for name, content in by_name.items()}
        if self.folder.is_local or len(files) == 1:  # One request, if the folder is served.
            self.folder.write_together(files)
            return
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as uploads:
            list(uploads.map(self.folder.write, files, files.values()))

    def read_block(self, name: str) -> Steps:
        return self._parsed(block_path(name), steps_in)

    def read_rewards(self, name: str, start: int, stop: int) -> NDArray[np.float64]:
        """Part of a block, read without the rest."""
        try:
            with self.folder.open(block_path(name)) as source:
                size = (file := parquet_in(source)).metadata.row_group(0).num_rows
                table = file.read_row_groups(range(start // size, -(-stop // size)), ["reward"], use_threads=False)
        except (OSError, pa.ArrowException):  # Only the whole file can tell a passing error from damage.
            return self.read_block(name).rewards[start:stop]
        return table["reward"].to_numpy()[start % size :][: stop - start]

    def write_trace(self, name: str, trace: "Trace") -> None:
        held = {field.name: getattr(trace, field.name) for field in fields(trace) if field.name != "store"}
        columns = {key: [value] for key, value in held.items() if value is not None}
        columns["tallies"] = [[asdict(tally) for tally in trace.tallies]]
        self.folder.write(trace_path(name), as_parquet(pa.table(columns)))

    def read_trace(self, name: str) -> "Trace":
        return self._parsed(trace_path(name), self._trace_in)

    def _trace_in(self, content: bytes) -> "Trace":
        table = table_in(content)
        lists = [key for key in ("schedule", "starts", "lengths") if key in table.column_names]
        arrays = {key: table[key][0].values.to_numpy() for key in lists}
        (others,) = table.drop_columns(list(arrays)).to_pylist()
        tallies = [Tally(**tally) for tally in others.pop("tallies")]
        return Trace(self, tallies=tallies, **arrays, **others)

    def _names(self, kind: str) -> set[str]:
        return {entry.removesuffix(".parquet") for entry in self.folder.entries(kind) if entry.endswith(".parquet")}

    def _parsed(self, path: str, parse: Callable[[bytes], T]) -> T:
        try:
            return self.folder.parsed(path, parse)
        except FileNotFoundError:
            raise InputError(f"{self.folder.address}/{path} is missing. Run the study again to make it.") from None


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The rewards of a schedule of visits. It slices like an array, and reads only the blocks that a slice needs."""

    store: Store
    tau: int
    visits_per_block: int
    schedule: NDArray[np.int32]  # the task of each visit
    starts: NDArray[np.int64]  # the sampled start states, as ascending offsets into the trace
    blocks: list[list[str]]  # for each task
    tallies: list[Tally]  # for each task
    lengths: NDArray[np.int64] | None = None  # of each visit, unless all are τ

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def visits(self) -> NDArray[np.int64]:
        """How many visits each task has."""
        return np.bincount(self.schedule, minlength=len(self.blocks))

    @property
    def steps(self) -> NDArray[np.int64]:
        """How many steps each task has."""
        if self.lengths is None:
            return self.visits * self.tau
        return np.bincount(self.schedule, self.lengths, len(self.blocks)).astype(np.int64)

    def of_task(self, task: int) -> "Trace":
        """That task's visits alone, in their order."""
        own = self.schedule == task
        lengths = None if self.lengths is None else self.lengths[own]
        return replace(self, schedule=self.schedule[own], starts=self.starts[:0], lengths=lengths)

    def __len__(self) -> int:
        return len(self.schedule) * self.tau if self.lengths is None else int(self._edges[-1])

    def __repr__(self) -> str:
        mean = "" if self.lengths is None else " on average"
        return f"<Trace of {len(self.schedule):,} visits of {self.tau:,} steps{mean}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: int | slice) -> Any:
        steps = range(len(self))[index]
        if isinstance(steps, int):
            return self._read(steps, steps + 1)[0]
        if not steps:
            return np.empty(0)
        low, high = sorted((steps[0], steps[-1]))
        return self._read(low, high + 1)[:: steps.step]

    def _read(self, start: int, stop: int) -> NDArray[np.float64]:
        if self.lengths is not None:
            return self._read_uneven(self.lengths, start, stop)
        # The tail of one visit, whole visits, and the head of one more: each is a grid with a row for each visit.
        whole_start = min(stop, start + -start % self.tau)
        whole_stop = max(whole_start, stop - stop % self.tau)
        rewards = np.empty(stop - start)
        for begin, end in pairwise(sorted({start, whole_start, whole_stop, stop})):
            grid = rewards[begin - start : end - start].reshape(-1, min(self.tau, end - begin))
            first, skipped = divmod(begin, self.tau)
            visits = self.schedule[first : first + len(grid)]
            earlier = np.bincount(self.schedule[:first], minlength=len(self.blocks)).tolist()
            for task in np.unique(visits):
                rows = np.flatnonzero(visits == task)
                position = earlier[task] * self.tau + skipped
                edges = np.arange(len(self.blocks[task]) + 1) * self.visits_per_block * self.tau
                steps = self._read_stream(task, edges, position, position + len(rows) * grid.shape[1])
                grid[rows] = steps.reshape(len(rows), -1)
        return rewards

    @cached_property
    def _edges(self) -> NDArray[np.int64]:
        """Where each visit begins, and then the end."""
        assert self.lengths is not None
        return np.append(0, self.lengths.cumsum())

    def _read_uneven(self, lengths: NDArray[np.int64], start: int, stop: int) -> NDArray[np.float64]:
        first, beyond = self._edges.searchsorted(start, side="right") - 1, self._edges.searchsorted(stop)
        tasks = self.schedule[first:beyond].repeat(np.diff(self._edges[first : beyond + 1].clip(start, stop)))
        earlier = np.bincount(self.schedule[:first], lengths[:first], len(self.blocks)).astype(np.int64)
        earlier[tasks[0]] += start - self._edges[first]
        rewards = np.empty(stop - start)
        for task in np.unique(self.schedule[first:beyond]):
            own, visit_edges = tasks == task, np.append(0, lengths[self.schedule == task].cumsum())
            edges = np.append(visit_edges[: -1 : self.visits_per_block], visit_edges[-1])
            rewards[own] = self._read_stream(task, edges, earlier[task], earlier[task] + own.sum())
        return rewards

    def _read_stream(self, task: int, edges: NDArray[np.int64], start: int, stop: int) -> NDArray[np.float64]:
        """The rewards from `start` to `stop` of one task's stream. Its blocks begin and end at `edges`."""
        parts = []
        for block in range(edges.searchsorted(start, side="right") - 1, edges.searchsorted(stop)):
            begin, end = edges[block : block + 2].tolist()
            name = self.blocks[task][block]
            parts.append(self.store.read_rewards(name, max(start, begin) - begin, min(stop, end) - begin))
        return np.concatenate(parts)
