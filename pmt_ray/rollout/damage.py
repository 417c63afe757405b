"""Finding stored files whose bytes are wrong, so that they can be made again."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

from pmt_ray.rollout.layout import Block, Layout
from pmt_ray.rollout.store import Store, block_path, trace_path
from pmt_ray.storage import DamagedError

_READERS = 8


def discard_damaged(store: Store, blocks: Sequence[Block], traces: Sequence[Layout]) -> list[str]:
    """Remove those of these blocks and traces that are stored but damaged, and give their paths."""
    steps = {block.name: block.steps for block in blocks}
    lengths = {trace.name: len(trace.schedule()) for trace in traces}
    return [
        *_discard(store, block_path, store.block_names(), steps, lambda name: len(store.read_block(name).rewards)),
        *_discard(store, trace_path, store.trace_names(), lengths, lambda name: len(store.read_trace(name).schedule)),
    ]


def _discard(
    store: Store, path_of: Callable[[str], str], stored: set[str], lengths: dict[str, int], read: Callable[[str], int]
) -> list[str]:
    def is_damaged(name: str) -> bool:
        try:
            return read(name) != lengths[name]
        except DamagedError:  # Any other error says nothing of the file.
            return True

    names = sorted(stored & lengths.keys())
    with ThreadPoolExecutor(_READERS) as readers:
        paths = [path_of(name) for name in compress(names, readers.map(is_damaged, names))]
    for path in paths:
        store.folder.remove(path)
    return paths
