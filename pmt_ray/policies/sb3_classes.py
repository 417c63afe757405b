"""Finding the classes that an SB3 agent's files name.

Unless the user trusts the files, each must be a *stock* class, one of SB3's or torch's own. Those are found by name, so
that no code from the files runs.
"""

import pickle
import pkgutil
import re
from functools import partial
from typing import Any

from pmt_ray.policies.inert_pickle import Inert, inert_load
from pmt_ray.policies.sb3_files import NeedsTrust, SavedModel, reading
from pmt_ray.policies.sb3_folders import ATARI_WRAPPER, AgentFiles
from pmt_ray.policies.sb3_view import Wrappers

TIME_FEATURE = re.compile(r"(sb3_contrib\.common|rl_zoo3|utils)\.wrappers(\.time_feature)?\.TimeFeatureWrapper")
_STOCK = re.compile(
    r"(stable_baselines3|sb3_contrib)(\.\w+)+\.policies:\w+Policy"
    r"|stable_baselines3\.common\.torch_layers:(FlattenExtractor|NatureCNN|CombinedExtractor)"
    r"|torch\.nn\.modules\.(activation:[A-Z]\w+|linear:Identity)"
)


def policy_recipe(model: SavedModel, trust: bool) -> tuple[Any, dict[str, Any]]:
    """The policy's class, and the keywords to make it with."""
    pickles, load = model.pickles(), pickle.loads if trust else inert_load
    policy_class = load(pickles["policy_class"])
    options = load(pickles["policy_kwargs"]) if "policy_kwargs" in pickles else model.options
    if trust:
        return policy_class, options
    used = {key: value for key, value in options.items() if not key.startswith("optimizer_")}
    with reading(model.path):
        return _stock(model, "policy_class", policy_class), _stock(model, "policy_kwargs", used)


def _stock(model: SavedModel, role: str, saved: Any) -> Any:
    """`saved`, with the real class in place of each inert one. Raises `NeedsTrust` for one that is not stock."""
    if isinstance(saved, dict):
        return {key: _stock(model, key, value) for key, value in saved.items()}
    if isinstance(saved, list | tuple):
        return type(saved)(_stock(model, role, item) for item in saved)
    if not (isinstance(saved, Inert | type)):
        return saved
    origin = getattr(saved, "origin", "")
    if isinstance(saved, type) and _STOCK.fullmatch(origin):
        return pkgutil.resolve_name(origin)
    if isinstance(saved, Inert) and origin == "functools:partial":
        function, arguments, keywords, _ = _stock(model, role, saved.state)
        return partial(function, *arguments, **keywords or {})
    # A script's class is pickled whole, and has only its printed name beside it.
    named = re.search(r"(\w+)('>)?$", origin if isinstance(saved, type) else str(model.options.get(role, "")))
    kind = re.sub("_(class|fn)$", "", role).replace("_", " ")
    raise NeedsTrust(f"{model.path} has the {kind} {named[1] if named else 'of a script'}, which is not a stock one")


def wrapper_classes(files: AgentFiles, listed: list[Any], trust: bool) -> Wrappers:
    if not trust and not all(entry == ATARI_WRAPPER or TIME_FEATURE.fullmatch(str(entry)) for entry in listed):
        raise NeedsTrust(f"{files.notes / 'config.yml'} sets env_wrapper to {listed}")
    return [_wrapper(entry) for entry in listed]


def _wrapper(entry: str | dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    ((name, kwargs),) = (entry if isinstance(entry, dict) else {entry: None}).items()
    if TIME_FEATURE.fullmatch(name):
        name = "sb3_contrib.common.wrappers.TimeFeatureWrapper"
    if name.startswith("rl_zoo3."):
        raise ImportError(f"{name} would import rl_zoo3, which patches Gymnasium. Name a copy of that class instead")
    return pkgutil.resolve_name(name), kwargs or {}
