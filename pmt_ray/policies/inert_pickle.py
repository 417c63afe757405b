"""Unpickling that builds arrays and runs nothing else. Any other object becomes an `Inert`, which keeps its state."""

import io
import pickle
from typing import Any

# All that a pickle of plain arrays needs to have called.
ARRAY_PARTS = {
    "collections.OrderedDict",
    "numpy.dtype",
    "numpy.ndarray",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
}
# What SB3's own pickles ask to have called. It is not called either, but a call to anything else is worth a refusal.
_EXPECTED_CALLS = (
    *("gym.", "gymnasium.", "stable_baselines3.", "sb3_contrib.", "rl_zoo3.", "numpy.", "torch."),
    *("cloudpickle.", "collections.", "copyreg.", "functools.", "types.", "datetime."),
    *(f"builtins.{name}." for name in ("getattr", "set", "frozenset", "range", "slice", "complex", "bytearray")),
    *(f"pathlib.{place}{system}Path." for place in ("", "_local.") for system in ("Posix", "Windows")),
)


class Inert:
    """A stand-in for any class or object in a pickle. It accepts what unpickling does to it, and does nothing."""

    origin: str  # the MODULE:NAME that it stands for
    state: Any

    def __init__(self, *arguments: Any):
        pass

    def __new__(cls, *arguments: Any) -> "Inert":
        return super().__new__(cls)

    def __call__(self, *arguments: Any) -> "Inert":
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def extend(self, items: Any) -> None:
        pass


class WouldRunCode(Exception):
    """A pickle asks for a call that an ordinary saved agent does not need."""


def inert_load(pickled: bytes) -> Any:
    return _Unpickler(io.BytesIO(pickled)).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # NumPy 1's name for it
        if f"{module}.{name}" in ARRAY_PARTS:
            return super().find_class(module, name)
        origin = {"origin": f"{module}:{name}"}
        if f"{module}.{name}.".startswith(_EXPECTED_CALLS):
            return type(name, (Inert,), origin)

        def refuse(*arguments: Any) -> None:
            raise WouldRunCode(f"it would run {module}.{name}")

        # Merely naming a class, or restoring an instance's attributes, calls nothing.
        return type(name, (Inert,), origin | {"__init__": refuse})
