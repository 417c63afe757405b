"""Finding the random generators and the numbers that a user's environment or policy holds, and seeding shared ones."""

import inspect
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from pmt_ray.envs.constants import variables_of
from pmt_ray.envs.provenance import layers_of
from pmt_ray.hashing import digest
from pmt_ray.policies.protocol import Player

_DEEPEST_PART, _MOST_ITEMS = 4, 32
_BOOKKEEPERS = (gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing, gym.wrappers.TimeLimit)


def own_generators(env: gym.Env) -> dict[str, Any]:
    """The generators that an environment, its wrappers and their parts hold, by name."""
    return _generators_among(_held_by(_layers(env)))


def own_numbers(env: gym.Env, player: Player) -> dict[str, Any]:
    """The numbers, arrays and lists that an environment and its policy hold, by name."""
    held = _held_by(_layers(env) | _policy_of(player))
    return {name: it for name, it in held.items() if isinstance(it, int | float | np.number | np.ndarray | list)}


def shared_generators(env: gym.Env, player: Player) -> dict[str, Any]:
    """The generators that all instances share: the process's, the policy's, and any class's or module's."""
    roots = _policy_of(player) | {"kwargs": player.task.kwargs} | _read_by(player.task.maker, "task")
    roots |= _read_by(getattr(getattr(player.policy, "theirs", None), "given", None), "policy")
    for space in (it for it in (roots | _held_by(roots)).values() if isinstance(it, gym.Space)):
        space.np_random  # noqa: B018 (It is made when it is first asked for.)
    classes = {type(part) for part in (*layers_of(env), *roots.values(), *_held_by(_layers(env) | roots).values())}
    roots |= {str(place): value for place, value in variables_of(sorted(classes, key=repr)).items()}
    return generators_with(roots | _held_by(roots))


def parts_of_live(objects: Sequence[Any]) -> dict[str, Any]:
    """The objects that using these live tasks and policies may touch, by name."""
    roots = {
        f"{at} {name}": part
        for at, given in enumerate(objects)
        for name, part in (_read_by(given, "") | {"": given}).items()
    }
    return roots | _held_by(roots)


def generators_with(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The process's global generators, and any among `parts`, by name."""
    torch = sys.modules.get("torch")
    of_process = {"numpy.random": np.random, "random": random} | ({"torch": torch.default_generator} if torch else {})
    return of_process | _generators_among(parts)


def seed_generators(generators: Mapping[str, Any], seeds: Sequence[np.random.SeedSequence]) -> None:
    """Seed each generator from its name and the first of `seeds`.

    Every worker gets them in the same state, and would otherwise draw the same numbers as every other.
    """
    for name, generator in generators.items():
        seed = int(digest(name, seeds[0].generate_state(2))[:8], 16)
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        else:
            getattr(generator, "manual_seed", generator.seed)(seed)


def way_back(generators: Mapping[str, Any]) -> Callable[[], None]:
    """A function that returns the generators to their present states, for rollouts in the user's own process."""
    return partial(set_states, generators, present_states(generators))


def present_states(generators: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _state(generator) for name, generator in generators.items()}


def set_states(generators: Mapping[str, Any], states: Mapping[str, Any]) -> None:
    for name in generators.keys() & states.keys():
        if isinstance(generator := generators[name], np.random.Generator):
            generator.bit_generator.state = states[name]
        else:
            (generator.setstate if hasattr(generator, "setstate") else generator.set_state)(states[name])


def states_of(generators: Mapping[str, Any]) -> dict[str, str]:
    """A hash of each generator's state, by name."""
    states = present_states(generators)
    return {name: digest(state.numpy() if hasattr(state, "numpy") else state) for name, state in states.items()}


def has_been_drawn_from(generator: Any) -> bool:
    """Whether it has moved on from its seed. Only a NumPy `Generator` can tell, so any other gives False."""
    if not isinstance(generator, np.random.Generator):
        return False
    bits: Any = generator.bit_generator
    return digest(bits.state) != digest(type(bits)(bits.seed_seq).state)


def _layers(env: gym.Env) -> dict[str, Any]:
    return {type(layer).__name__: layer for layer in layers_of(env) if not isinstance(layer, _BOOKKEEPERS)}


def _policy_of(player: Player) -> dict[str, Any]:
    policy = getattr(player.policy, "theirs", player.policy)
    return {type(policy).__name__: policy}


def _read_by(call: Any, role: str) -> dict[str, Any]:
    """What a live function may read from its closure, its module or its bound arguments."""
    found: dict[str, Any] = {}
    while isinstance(call, partial):
        found |= {f"{role}({key})": value for key, value in (*enumerate(call.args), *call.keywords.items())}
        call = call.func
    if inspect.ismethod(call):
        found[type(call.__self__).__name__], call = call.__self__, call.__func__
    if inspect.isfunction(call):
        found |= {f"{role}({at})": value for at, value in enumerate(call.__defaults__ or ())}
    found |= {str(place): value for place, value in variables_of([call, type(call)]).items()}
    # As in `lambda observation: env.action_space.sample()`.
    envs = {name: it for name, it in found.items() if isinstance(it, gym.Env)}
    return found | {f"{name}.action_space": getattr(env, "action_space", None) for name, env in envs.items()}


def _held_by(roots: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes and items of `roots`, and those of these in turn, each under its path."""
    held: dict[str, Any] = {}
    newest, opened = dict(roots), set()
    for _ in range(_DEEPEST_PART):
        owners = {id(it): (path, it) for path, it in reversed(newest.items()) if id(it) not in opened}
        opened |= {*owners}
        newest = {path + step: part for path, it in reversed(owners.values()) for step, part in _parts_of(it).items()}
        newest = {path: part for path, part in newest.items() if not isinstance(part, gym.Env)}
        held |= newest
    return held


def _parts_of(owner: Any) -> dict[str, Any]:
    if isinstance(owner, dict | list | tuple):
        items = owner.items() if isinstance(owner, dict) else enumerate(owner)
        return {f"[{key!r}]": item for key, item in items} if len(owner) <= _MOST_ITEMS else {}
    if (package := str(type(owner).__module__).partition(".")[0]) in sys.stdlib_module_names or package == "numba":
        return {}
    attributes = list(getattr(owner, "__dict__", {}).items())
    return {".np_random" if name == "_np_random" else f".{name}": part for name, part in attributes}


def _generators_among(held: Mapping[str, Any]) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    kinds = (np.random.Generator, np.random.RandomState, random.Random, *([torch.Generator] if torch else []))
    return {name: it for name, it in held.items() if isinstance(it, kinds) and not isinstance(it, random.SystemRandom)}


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()
