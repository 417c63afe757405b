"""From the name of an algorithm, and from the names in its settings, to the things themselves."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pmt_ray.agents.learners.own import OwnAlgorithm
from pmt_ray.agents.learners.protocol import Algorithm
from pmt_ray.envs.constants import as_text, constants_of
from pmt_ray.envs.modules import import_users_module, users_factory
from pmt_ray.envs.provenance import is_installed, sources_of
from pmt_ray.errors import InputError, suggest
from pmt_ray.hashing import digest
from pmt_ray.policy_names import ALGORITHMS
from pmt_ray.values import one_of

_KNOWN = (*(f"sb3:{name}" for name in (*ALGORITHMS, "crossq", "recurrentppo", "maskableppo")), "rllib:ppo")
_ZOO_NAMES = {"sb3:ppolstm": "sb3:recurrentppo", "sb3:ppomask": "sb3:maskableppo"}


def known_algorithm(value: Any) -> str:
    """Its usual spelling. A name alone is SB3's."""
    if not isinstance(value, str):
        return one_of(*_KNOWN)(value)
    name = re.sub(r"[-_ ]", "", value.lower()).replace("sb3contrib:", "sb3:")
    name = name if ":" in name else f"sb3:{name}"
    if (name := _ZOO_NAMES.get(name, name)) not in _KNOWN:
        own = "For your own agent, give algorithm: python:MODULE:FACTORY."
        raise ValueError(f"{value!r} is not a known algorithm. {suggest(name, _KNOWN)} {own}")
    return name


def load_algorithm(name: str, folder: Path) -> Algorithm:
    # Both libraries take seconds to import.
    if name.startswith("sb3:"):
        from pmt_ray.agents.learners.sb3 import Sb3Algorithm

        return Sb3Algorithm(name)
    if name == "rllib:ppo":
        from pmt_ray.agents.learners.rllib import RllibPpo

        return RllibPpo()
    _, module, attribute = name.split(":")
    factory = users_factory(module, attribute, folder)
    code = sources_of({module, getattr(factory, "__module__", module)}, [factory])
    constants = constants_of([factory])
    return OwnAlgorithm(factory, digest(name, code, as_text(constants)), constants)


def with_objects(value: Any, folder: Path, code: dict[str, Any]) -> Any:
    """Settings with the object in place of each python:MODULE:NAME. The user's own source is added to `code`."""
    if isinstance(value, Mapping):
        return {key: with_objects(item, folder, code) for key, item in value.items()}
    if isinstance(value, list):
        return [with_objects(item, folder, code) for item in value]
    if not (isinstance(value, str) and value.startswith("python:")):
        return value
    name, _, attribute = value.removeprefix("python:").partition(":")
    module = import_users_module(name, folder)
    if not hasattr(module, attribute):
        raise InputError(f"the module {name!r} has no {attribute!r}. {suggest(attribute, dir(module))}")
    if not is_installed(Path(getattr(module, "__file__", None) or "")):
        code |= sources_of({name}, [])
    return getattr(module, attribute)
