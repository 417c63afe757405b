"""What a Ray process needs before it does our work.

A `runtime_env` could do the same, but Ray then starts Python twice for each process, and passes over those that wait.
"""

import os
import re
import sys
from collections.abc import Sequence

from threadpoolctl import threadpool_limits

# A worker has one CPU, whatever it inherits. torch follows the first of these.
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)


def use_one_thread() -> None:
    """Limit the numerical libraries to one thread. On a cluster, a process inherits the node's settings."""
    if all(os.environ.get(key) == value for key, value in ONE_THREAD.items()):
        return
    os.environ.update(ONE_THREAD)  # for libraries yet to load
    if numba := sys.modules.get("numba"):
        # Once its threads run, it refuses to compile under any setting but the one that it read on import.
        os.environ["NUMBA_NUM_THREADS"] = str(numba.config.NUMBA_NUM_THREADS)
        numba.set_num_threads(1)
    threadpool_limits(1)


def prepare_process(driver_path: Sequence[str]) -> None:
    """Use one thread, and the driver's `sys.path`, so that a user's module is found where the driver found it."""
    # What comes before the driver's libraries, such as its script's folder, keeps its order. Libraries stay the node's.
    first = next((at for at, entry in enumerate(driver_path) if re.search(r"python\d+\.zip$", entry)), 0)
    sys.path[:] = dict.fromkeys([*driver_path[:first], *sys.path, *driver_path])
    use_one_thread()
