"""Sharing a cluster's GPUs between rollout workers.

Ray only counts shares. It does not know that each process on a GPU takes memory for a CUDA context of its own.
"""

import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pmt_ray.errors import InputError

# For the context, the kernels that cuDNN and cuBLAS load, and a network of an Atari agent's size. It is not measured.
_MIB_FOR_A_WORKER = 1536
_MOST_IF_MEMORY_IS_UNKNOWN = 3
_SECONDS_TO_ANSWER = 60


class GpuNode(NamedTuple):
    cpus: int
    gpus: int
    mib: int | None  # of its smallest GPU


def gpu_shares(most_workers: int) -> tuple[int, float]:
    """The most workers that the cluster's present GPUs can take, and the fraction of a GPU that each asks for."""
    resources = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    counts = {name: (int(has.get("CPU", 0)), int(has.get("GPU", 0))) for name, has in resources.items()}
    if not any(gpus for _, gpus in counts.values()):
        raise InputError("device: cuda needs a GPU, and Ray has none. Use device: cpu, or a cluster with a GPU.")
    usable = [name for name, (cpus, gpus) in counts.items() if cpus and gpus]
    if not usable:
        raise InputError(
            "device: cuda needs a CPU beside the GPU, and Ray has none there. Raise that node's --num-cpus."
        )
    nodes = [GpuNode(*counts[name], mib) for name, mib in zip(usable, _memories(usable), strict=True)]
    return shares_on(nodes, most_workers)


def shares_on(nodes: Sequence[GpuNode], most_workers: int) -> tuple[int, float]:
    """What `gpu_shares` gives on these nodes.

    Ray may put a worker on any GPU, so the smallest one sets the limit. A share cannot span two GPUs.
    """

    def places(on_a_gpu: int) -> int:
        return sum(min(node.cpus, node.gpus * on_a_gpu) for node in nodes)

    limit = min(max(1, node.mib // _MIB_FOR_A_WORKER) if node.mib else _MOST_IF_MEMORY_IS_UNKNOWN for node in nodes)
    workers = min(most_workers, places(limit))
    # The largest share that leaves room for all spreads them over the GPUs.
    on_a_gpu = next(count for count in range(1, limit + 1) if places(count) >= workers)
    return workers, 10_000 // on_a_gpu / 10_000  # Ray counts in ten-thousandths.


def _memories(nodes: Sequence[str]) -> list[int | None]:
    ask = ray.remote(_smallest_memory)
    places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
    answers = [ask.options(num_cpus=0, scheduling_strategy=place).remote() for place in places]
    try:
        return ray.get(answers, timeout=_SECONDS_TO_ANSWER)
    except RayError:
        return [None] * len(nodes)


def _smallest_memory() -> int | None:
    """The MiB of this node's smallest GPU, or None if unknown. torch would take seconds, and make a context."""
    command = ["nvidia-smi", "--query-gpu=memory.total,mig.mode.current", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.check_output(command, text=True, timeout=_SECONDS_TO_ANSWER).splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    # A GPU that is cut into MIG slices gives the memory of the whole.
    sizes = [int(found[1]) for line in lines if (found := re.match(r"(\d+),(?! Enabled)", line))]
    return min(sizes) if sizes and len(sizes) == len(lines) else None
