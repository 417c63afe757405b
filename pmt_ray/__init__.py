"""Mixing times of reinforcement-learning policies in continual RL.

The names in `__all__` are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmt_ray.errors import InputError

if TYPE_CHECKING:
    from pmt_ray.api import load, run
    from pmt_ray.chains.mdp import FiniteMDP
    from pmt_ray.exact import exact_measures, finite_mdp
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
    "return_mixing_times": "mixing.return_times",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pmt_ray' has no attribute {name!r}")
    return getattr(import_module(f"pmt_ray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
