"""Naming a user's code that has not come back for a long time. It may only be slow, so nothing is stopped."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 60.0


class Silence:
    """The time since the last sign of progress."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    def is_long(self) -> bool:
        return time.monotonic() - self._began > PATIENCE_SECONDS

    def tell(self, who: str) -> None:
        logging.getLogger("pmt_ray").warning(
            f"{who} has shown no progress for {time.monotonic() - self._began:.0f} s. If it hangs, and is not just "
            "slow, press Ctrl-C: finished work is kept."
        )


@contextmanager
def named_if_slow(who: str) -> Iterator[None]:
    """A context that warns once if its body takes long. `who` is the subject of the warning's sentence."""
    timer = threading.Timer(PATIENCE_SECONDS, Silence().tell, [who])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
