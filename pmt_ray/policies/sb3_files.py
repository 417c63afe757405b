"""Reading the files that Stable-Baselines3 and its zoo save, without running any code from them."""

import io
import json
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from pmt_ray.errors import InputError


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[np.float32]]]:
    """The readable fields of a model zip, and its policy's tensors. The pickles beside those fields are ignored."""
    import torch  # Slow to import, and needed only here.

    with _reading(path), zipfile.ZipFile(path) as archive:
        tensors = torch.load(io.BytesIO(archive.read("policy.pth")), map_location="cpu", weights_only=True)
        return json.loads(archive.read("data")), {name: tensor.float().numpy() for name, tensor in tensors.items()}


def read_settings(path: Path) -> dict[str, Any]:
    """The zoo's config.yml or args.yml."""
    with _reading(path):
        return dict(yaml.load(path.read_bytes(), _ZooLoader))


def read_normalisation(path: Path) -> tuple[NDArray[np.float64], NDArray[np.float64], float] | None:
    """The mean, standard deviation and clip of a pickled VecNormalize, or None if it leaves observations alone."""
    with _reading(path):
        saved = _ArraysOnlyUnpickler(io.BytesIO(path.read_bytes())).load().state
        if not saved["norm_obs"]:
            return None
        moments = saved["obs_rms"].state
        return moments["mean"], np.sqrt(moments["var"] + saved["epsilon"]), float(saved["clip_obs"])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Copy the agent's whole folder.") from None
    except Exception as error:  # A damaged zip, pickle or YAML file can raise almost anything.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read ({type(error).__name__}: {cause}). Fetch it again.") from error


class _ZooLoader(yaml.SafeLoader):
    """Safe YAML, plus the two Python tags that the zoo writes."""

    def ordered_dict(self, node: yaml.SequenceNode) -> dict[str, Any]:
        return dict(*self.construct_sequence(node, deep=True))

    def python_tuple(self, node: yaml.SequenceNode) -> list[Any]:
        return self.construct_sequence(node, deep=True)


_ZooLoader.add_constructor("tag:yaml.org,2002:python/object/apply:collections.OrderedDict", _ZooLoader.ordered_dict)
_ZooLoader.add_constructor("tag:yaml.org,2002:python/tuple", _ZooLoader.python_tuple)


class _Inert:
    """Stands for a space, a generator or an SB3 object: it keeps the pickled state and does nothing."""

    state: Any

    def __init__(self, *arguments: Any):
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ArraysOnlyUnpickler(pickle.Unpickler):
    _ARRAY_PARTS = frozenset(
        {
            "collections.OrderedDict",
            "numpy.dtype",
            "numpy.ndarray",
            "numpy._core.multiarray._reconstruct",
            "numpy._core.multiarray.scalar",
            "numpy._core.numeric._frombuffer",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # NumPy 1's name for it
        if f"{module}.{name}" in self._ARRAY_PARTS:
            return super().find_class(module, name)
        if f"{module}.".startswith(("gym.", "gymnasium.", "stable_baselines3.", "numpy.random.")):
            return _Inert
        raise pickle.UnpicklingError(f"it would run {module}.{name}, which saved statistics never need")
