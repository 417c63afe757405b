"""From the name of an algorithm, such as `sb3:ppo`, to the `Algorithm` that makes its learners."""

import re
from typing import Any

from pmt_ray.agents.learners.own import OwnAlgorithm
from pmt_ray.agents.learners.protocol import Algorithm
from pmt_ray.agents.learners.users_code import UsersCode
from pmt_ray.envs.modules import users_factory
from pmt_ray.errors import suggest
from pmt_ray.policy_names import ALGORITHMS
from pmt_ray.ray_release import check_rllib_ppo
from pmt_ray.values import one_of

_KNOWN = (*(f"sb3:{name}" for name in (*ALGORITHMS, "crossq", "recurrentppo", "maskableppo")), "rllib:ppo")
_ZOO_NAMES = {"sb3:ppolstm": "sb3:recurrentppo", "sb3:ppomask": "sb3:maskableppo"}


def known_algorithm(value: Any) -> str:
    """The usual spelling of a library's algorithm. A name with no library is SB3's."""
    if not isinstance(value, str):
        return one_of(*_KNOWN)(value)
    name = re.sub(r"[-_ ]", "", value.lower()).replace("sb3contrib:", "sb3:")
    name = name if ":" in name else f"sb3:{name}"
    if (name := _ZOO_NAMES.get(name, name)) not in _KNOWN:
        own = "For your own agent, give algorithm: python:MODULE:FACTORY."
        raise ValueError(f"{value!r} is not a known algorithm. {suggest(name, _KNOWN)} {own}")
    return name


def load_algorithm(name: str, code: UsersCode) -> Algorithm:
    # Both libraries take seconds to import.
    if name.startswith("sb3:"):
        from pmt_ray.agents.learners.sb3 import Sb3Algorithm

        return Sb3Algorithm(name.removeprefix("sb3:"))
    if name == "rllib:ppo":
        check_rllib_ppo()
        from pmt_ray.agents.learners.rllib import RllibPpo

        return RllibPpo()
    _, module, attribute = name.split(":")
    code.object_named(name)  # so that its source counts in the fingerprint
    return OwnAlgorithm(users_factory(module, attribute, code.folder))
