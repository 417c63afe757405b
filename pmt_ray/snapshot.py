"""Copies of a caller's object, to use in its own process.

`copy.deepcopy` would leave a copy's lambdas reading the original. A plain cloudpickle would write over the methods of
a notebook's classes as it is loaded. And both would make a simulator anew from its constructor's arguments.
"""

import io
import pickle
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.utils import EzPickle


@dataclass(frozen=True)
class _Shared:
    value: Any


class Snapshot:
    """An object as it is now, from which any number of copies can be made.

    The copies share its classes, its parts of the types `shares`, and its parts that cannot be pickled. Those last are
    listed in `without_pickle`. `cuts_views` says whether it has arrays that a copy would cut off from their memory.
    """

    def __init__(self, original: Any, shares: tuple[type, ...] = (), by_constructor: bool = False):
        """With `by_constructor`, an `EzPickle` environment is made anew from its arguments, as it asks to be."""
        kept: list[Any] = []
        without_pickle: list[Any] = []
        arrays: list[np.ndarray] = []

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                if not issubclass(type(value), (type, _Shared, *shares)):
                    return None
                kept.append(value.value if type(value) is _Shared else value)
                return len(kept) - 1

            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, FunctionType):
                    return super().reducer_override(value)
                if isinstance(value, np.ndarray):
                    arrays.append(value)
                if isinstance(value, EzPickle) and not by_constructor:
                    return object.__new__, (type(value),), vars(value), None, None, _set_attributes
                try:
                    reduce = self.dispatch_table.get(type(value))
                    return reduce(value) if reduce else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
                except Exception:  # Each kind of handle refuses in its own way.
                    without_pickle.append(value)
                    return _itself, (_Shared(value),)

        Pickler(file := io.BytesIO()).dump(original)
        self._content, self._kept, self.without_pickle = file.getvalue(), kept, without_pickle
        self.cuts_views = _has_views(arrays)

    def copy(self, change: Callable[[Any], Any] = lambda shared: shared) -> Any:
        """A new copy. Each shared part goes through `change`, which may put another in its place."""
        kept = self._kept

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return change(kept[place])

        return Unpickler(io.BytesIO(self._content)).load()


def _has_views(arrays: list[np.ndarray]) -> bool:
    """Whether any array is a view of another, or of a simulator's memory. Its copy would no longer follow that."""
    by_owner = defaultdict(list)
    for array in arrays:
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if type(owner.base).__name__ == "PyCapsule" or type(owner.base).__module__.startswith("mujoco"):
            return True
        by_owner[id(owner)].append(np.lib.array_utils.byte_bounds(array))
    return any(start < end for spans in by_owner.values() for (_, end), (start, _) in pairwise(sorted(spans)))


def _set_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    vars(owner).update(attributes)


def _itself(value: Any) -> Any:
    return value
