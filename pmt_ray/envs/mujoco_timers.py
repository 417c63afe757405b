"""Stopping the clock with which MuJoCo's Python package times each stage of a step. It takes up to a third of one."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A clock must be a C function from nothing to a double, and None means the default one. This returns a constant.
_STOPPED_CLOCK = ctypes.pythonapi.PyFloat_GetMin


@contextmanager
def without_timers() -> Iterator[None]:
    """Stop the clock within a block. Only `MjData.timer` depends on it. A clock of the user's own keeps running."""
    mujoco = sys.modules.get("mujoco")  # Other tasks should not wait for its import.
    if mujoco is None or mujoco.get_mjcb_time() is not None:
        yield
        return
    mujoco.set_mjcb_time(_STOPPED_CLOCK)
    try:
        yield
    finally:
        mujoco.set_mjcb_time(None)
