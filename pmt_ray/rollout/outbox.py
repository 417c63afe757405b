"""Finished blocks on their way to the store. Those that are finished close together travel together."""

from collections.abc import Callable

from pmt_ray.rollout.aggregator import Receipt
from pmt_ray.rollout.layout import Block
from pmt_ray.rollout.steps import Steps
from pmt_ray.rollout.store import Store, block_file


class Outbox:
    def __init__(self, store: Store, send: Callable[[list[Receipt]], None]):
        self.store, self._send = store, send
        self._files: dict[str, bytes] = {}
        self._receipts: list[Receipt] = []

    def put(self, block: Block, steps: Steps, cutoff: float) -> None:
        self._files[block.name] = block_file(steps)
        self._receipts.append(Receipt.of(block, steps, cutoff))

    def put_stored(self, block: Block, cutoff: float) -> None:
        """Add only the receipt of a block that is in the store.

        Such a block is never written again: it may have been counted, and not every environment repeats itself.
        """
        self._receipts.append(Receipt.of(block, self.store.read_block(block.name), cutoff))

    def flush(self) -> None:
        """Store the blocks, and then send their receipts."""
        files, receipts, self._files, self._receipts = self._files, self._receipts, {}, []
        if files:
            self.store.write_blocks(files)
        self._send(receipts)
