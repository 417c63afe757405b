import os
import subprocess
import sys

import pytest

from pmt_ray.rollout.process import ONE_THREAD

# Asking numba for its number of threads starts them, as loading a cached parallel function does.
ON_A_NODE = """
import sys, numba, threadpoolctl
from pmt_ray.rollout.process import prepare_process
{earlier}
prepare_process(["drivers/folder"])
threads = {{numba.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}}
print(threads, numba.njit(lambda: 7)(), sys.path[-1])
"""


@pytest.mark.slow
@pytest.mark.parametrize("earlier", ["", "numba.get_num_threads()"], ids=["numba imported", "numba's threads running"])
def test_a_process_drops_a_nodes_threads_and_can_still_compile(earlier):
    command, inherited = [sys.executable, "-c", ON_A_NODE.format(earlier=earlier)], dict.fromkeys(ONE_THREAD, "2")
    assert subprocess.check_output(command, env=os.environ | inherited, text=True) == "{1} 7 drivers/folder\n"
