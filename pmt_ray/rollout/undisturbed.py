"""Working in the caller's process as a worker would, and leaving it as it was found."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from pmt_ray.rollout.generators import generators_with, parts_of_live, way_back


@contextmanager
def undisturbed(live_objects: Sequence[Any]) -> Iterator[None]:
    """A context on one thread, after which generators, threads and torch's modes are as they were.

    More threads would round differently from a worker. Libraries that are yet to load are not covered.
    """
    with ExitStack() as stack:
        stack.callback(way_back(generators_with(parts := parts_of_live(live_objects))))
        if torch := sys.modules.get("torch"):
            # A function that calls a model's `predict` puts it in evaluation mode.
            networks = [part for part in parts.values() if isinstance(part, torch.nn.Module)]
            for layer in {layer for network in networks for layer in network.modules()}:
                stack.callback(setattr, layer, "training", layer.training)
            if torch.cuda.is_initialized():
                stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(1))
        if torch:
            torch.set_num_threads(1)
        try:
            yield
        except Exception as error:
            if _comes_from_ctrl_c(error):
                raise KeyboardInterrupt from None
            raise


def _comes_from_ctrl_c(error: BaseException | None) -> bool:
    """numba makes a SystemError of a Ctrl-C that comes as it hands back an array."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _comes_from_ctrl_c(error.__cause__))
