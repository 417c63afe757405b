"""The code behind an environment or a policy. It is hashed, so that rollouts are not reused once it has changed."""

import ast
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym

from pmt_ray.hashing import digest

_LIBRARIES = (Path(ast.__file__).parent, Path(__file__).parents[1])
_SIMULATORS = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "Box2D", "ale_py": "ale_py"}


def layers_of(env: gym.Env) -> list[gym.Env]:
    """The wrappers of `env`, outermost first, and then the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def is_users(module: str) -> bool:
    """Whether a module's code may change while the versions of Python and Gymnasium stay the same."""
    return (package := module.partition(".")[0]) not in ("", "gymnasium") and package not in sys.stdlib_module_names


@cache
def is_installed(path: Path) -> bool:
    """Whether a path belongs to a library, or to pmt-ray itself."""
    return any(part.endswith("-packages") for part in path.parts) or any(map(path.is_relative_to, _LIBRARIES))


def code_fingerprint(env: gym.Env, registering_module: str) -> str:
    """A hash of the simulators' versions, and of the source of every other package that defines or wraps `env`."""
    classes = [cls for layer in layers_of(env) for cls in type(layer).__mro__]
    modules = {cls.__module__ for cls in classes} | {registering_module}

    versions = {"gymnasium": version("gymnasium")}
    for prefix, simulator in _SIMULATORS.items():
        if any(module.startswith(prefix) for module in modules):
            versions[simulator] = sys.modules[simulator].__version__

    return digest(versions, sources_of(modules, classes))


def sources_of(modules: Iterable[str], definitions: Sequence[Any]) -> dict[str, list[bytes]]:
    """The code of each top-level package among `modules` that is the user's to change."""
    # A class typed into a notebook has no file. Its pickle holds its code instead.
    return {
        package: _source_files(package) or [cloudpickle.dumps(d) for d in definitions if d.__module__ == package]
        for package in {module.partition(".")[0] for module in filter(is_users, modules)}
    }


def _source_files(package: str) -> list[bytes]:
    module = sys.modules.get(package)
    files = [path for folder in getattr(module, "__path__", []) for path in sorted(Path(folder).rglob("*.py"))]
    files = files or _with_neighbours(Path(getattr(module, "__file__", None) or ""))
    return [path.read_bytes() for path in files if path.is_file()]


def _with_neighbours(script: Path) -> list[Path]:
    """A loose script, and whatever it imports from its own folder, directly or not."""
    files = [script]
    if script.suffix != ".py" or not script.is_file() or script.parent.name.endswith("-packages"):
        return files
    for file in files:  # It grows as it is read.
        for name in _imported_names(file):
            found = [script.parent / f"{name}.py", *sorted((script.parent / name).rglob("*.py"))]
            files += [path for path in found if path.is_file() and path not in files]
    return files


def _imported_names(file: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:  # It cannot have been imported, but it may lie in a package that was.
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return sorted({name.partition(".")[0] for name in names} - {"pmt_ray"})
