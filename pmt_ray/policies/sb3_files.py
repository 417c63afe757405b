"""Reading the files that Stable-Baselines3 and its zoo save, without running any code from them."""

import base64
import io
import json
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from pmt_ray.errors import InputError
from pmt_ray.policies.inert_pickle import WouldRunCode, inert_load
from pmt_ray.policies.protocol import HOW_TO_TRUST

_OTHER_ZIP = "Give the zip that model.save wrote, or load this one through python:MODULE:FACTORY:PATH."
# A mean, a standard deviation and a clip.
Statistics = tuple[NDArray[np.float64], NDArray[np.float64], float]


class NotRebuilt(Exception):
    """The agent is not of a shape that we rebuild, so SB3's own policy class must run it."""


class NeedsTrust(Exception):
    """The agent can run only through SB3's own loader, which runs code from its files. The message says why."""


@dataclass(frozen=True)
class SavedModel:
    path: Path
    data: dict[str, Any]  # the zip's JSON, which has readable fields beside each pickle
    tensors: dict[str, NDArray[np.float32]]

    @property
    def options(self) -> dict[str, Any]:
        return self.data.get("policy_kwargs") or {}

    def pickles(self) -> dict[str, bytes]:
        fields = {key: value for key, value in self.data.items() if isinstance(value, dict)}
        return {
            key: base64.b64decode(value[":serialized:"]) for key, value in fields.items() if ":serialized:" in value
        }


def read_model(path: Path) -> SavedModel:
    import torch  # Slow to import, and needed only here.

    with reading(path), zipfile.ZipFile(path) as archive:
        if not {"data", "policy.pth"} <= set(names := archive.namelist()):
            raise InputError(
                f"{path} is not a Stable-Baselines3 model, which holds data and policy.pth: it holds "
                f"{', '.join(names[:4]) or 'nothing'}{', ...' * (len(names) > 4)}. {_OTHER_ZIP}"
            )
        try:
            tensors = torch.load(io.BytesIO(archive.read("policy.pth")), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            # torch's own message would advise turning the guard off.
            raise WouldRunCode("its policy.pth holds more than tensors") from None
        arrays = {name: tensor.float().numpy() for name, tensor in tensors.items()}
        data = json.loads(archive.read("data"))
        for key in ("policy_class", "observation_space", "action_space"):
            if not (isinstance(data.get(key), dict) and {":type:", ":serialized:"} <= data[key].keys()):
                raise InputError(f"{path} is not a Stable-Baselines3 model: its data has no {key}. {_OTHER_ZIP}")
    return SavedModel(path, data, arrays)


def check_pickles(model: SavedModel) -> None:
    """Refuse a zip if any of its pickles would run code, even though none is needed to rebuild the actor."""
    with reading(model.path):
        pickles = model.pickles()
    for key, pickled in pickles.items():
        try:
            inert_load(pickled)
        except WouldRunCode as error:
            raise InputError(
                f"{model.path} is refused, and nothing in it was run: it has a pickled {key}, and {error}. "
                f"If you trust it, {HOW_TO_TRUST}."
            ) from None
        except Exception:  # Another version's objects need not make sense as inert ones.
            continue


def read_settings(path: Path) -> dict[str, Any]:
    """The content of one of the zoo's YAML files, such as config.yml or args.yml."""
    with reading(path):
        return dict(yaml.load(path.read_bytes(), _ZooLoader) or {})


def read_normalisation(path: Path) -> dict[str | None, Statistics]:
    """A pickled VecNormalize's statistics, for each key that it normalises. An observation that is no Dict has None."""
    with reading(path):
        return statistics_in(inert_load(path.read_bytes()), lambda inert: inert.state)


def statistics_in(vec_normalize: Any, attributes_of: Callable[[Any], Any]) -> dict[str | None, Statistics]:
    """As `read_normalisation`, for a VecNormalize in memory. `attributes_of` gives an object's attributes as a dict."""
    if not (saved := attributes_of(vec_normalize))["norm_obs"]:
        return {}
    moments = saved["obs_rms"] if isinstance(saved["obs_rms"], dict) else {None: saved["obs_rms"]}
    states = {key: attributes_of(moments[key]) for key in saved.get("norm_obs_keys") or moments}
    return {
        key: (state["mean"], np.sqrt(state["var"] + saved["epsilon"]), float(saved["clip_obs"]))
        for key, state in states.items()
    }


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure to read or use `path` into an `InputError` that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Copy the agent's whole folder.") from None
    except (InputError, NeedsTrust, NotRebuilt):
        raise
    except (WouldRunCode, yaml.constructor.ConstructorError) as error:
        raise InputError(f"{path} is refused, and nothing in it was run: {getattr(error, 'problem', error)}.") from None
    except Exception as error:  # A damaged zip, pickle or YAML file can raise almost anything.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read ({type(error).__name__}: {cause}). Fetch it again.") from error


class _ZooLoader(yaml.SafeLoader):
    """Safe YAML, plus the Python tags that the zoo writes, read as plain values."""

    def ordered_dict(self, node: yaml.SequenceNode) -> dict[str, Any]:
        return dict(*self.construct_sequence(node, deep=True))

    def python_tuple(self, node: yaml.SequenceNode) -> list[Any]:
        return self.construct_sequence(node, deep=True)


_ZooLoader.add_constructor("tag:yaml.org,2002:python/object/apply:collections.OrderedDict", _ZooLoader.ordered_dict)
_ZooLoader.add_constructor("tag:yaml.org,2002:python/tuple", _ZooLoader.python_tuple)
_ZooLoader.add_multi_constructor("tag:yaml.org,2002:python/name:", lambda loader, name, node: name)
