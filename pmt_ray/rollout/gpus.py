"""Sharing a cluster's GPUs between rollout workers."""

import math

import ray

from pmt_ray.errors import InputError


def gpu_share(workers: int) -> float:
    """The fraction of a GPU that each worker asks for, so that all of them fit. A share cannot span two GPUs."""
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if gpus == 0:
        raise InputError("device: cuda needs a GPU, and Ray has none. Use device: cpu, or a cluster with a GPU.")
    # Ray counts in ten-thousandths.
    return 10_000 // math.ceil(workers / gpus) / 10_000
