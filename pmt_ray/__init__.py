"""Mixing times of reinforcement-learning policies in continual RL.

The names in `__all__` and `sb3.MixingCallback` are the public interface. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmt_ray.errors import InputError

if TYPE_CHECKING:
    from pmt_ray import sb3 as sb3
    from pmt_ray.api import load, run
    from pmt_ray.chains.mdp import FiniteMDP
    from pmt_ray.exact import exact_measures, finite_mdp
    from pmt_ray.in_process import measure
    from pmt_ray.logs import compare, estimate
    from pmt_ray.mixing.return_times import return_mixing_times

__version__ = "0.1.0"
__all__ = [
    "FiniteMDP",
    "InputError",
    "compare",
    "estimate",
    "exact_measures",
    "finite_mdp",
    "load",
    "measure",
    "return_mixing_times",
    "run",
]

# Imported on first use, so that `import pmt_ray` and `pmt --help` are instant.
_HOMES = {
    "FiniteMDP": "chains.mdp",
    "compare": "logs",
    "estimate": "logs",
    "exact_measures": "exact",
    "finite_mdp": "exact",
    "load": "api",
    "measure": "in_process",
    "return_mixing_times": "mixing.return_times",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name == "sb3":  # It is left out of `__all__`, because it loads torch.
        return import_module("pmt_ray.sb3")
    if name not in _HOMES:
        raise AttributeError(f"module 'pmt_ray' has no attribute {name!r}")
    return getattr(import_module(f"pmt_ray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
