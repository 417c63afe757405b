"""The objects that an agent's settings name as python:MODULE:NAME, and a hash of the code and data behind them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pmt_ray.envs.constants import Constants, as_text, constants_of
from pmt_ray.envs.data_files import FileUse, files_of_import, hashes_of
from pmt_ray.envs.modules import import_users_module
from pmt_ray.envs.provenance import sources_of
from pmt_ray.errors import InputError, suggest
from pmt_ray.hashing import digest

_LIBRARIES = ("numpy", "ray", "sb3_contrib", "stable_baselines3", "torch")


class UsersCode:
    """The objects that have been named so far. A shallow copy can name more without changing the original."""

    def __init__(self, folder: Path):
        self.folder, self._files = folder, FileUse()
        self._modules: set[str] = set()
        self._objects: list[Any] = []

    def with_objects(self, value: Any) -> Any:
        """The settings, with the object in place of each python:MODULE:NAME."""
        if isinstance(value, Mapping):
            return {key: self.with_objects(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.with_objects, value))
        return self.object_named(value) if isinstance(value, str) and value.startswith("python:") else value

    def object_named(self, text: str) -> Any:
        name, _, attribute = text.removeprefix("python:").partition(":")
        is_theirs = name.partition(".")[0] not in _LIBRARIES
        self._files |= files_of_import(name, self.folder) if is_theirs else FileUse()
        if not hasattr(module := import_users_module(name, self.folder), attribute):
            raise InputError(f"the module {name!r} has no {attribute!r}. {suggest(attribute, dir(module))}")
        found = getattr(module, attribute)
        if is_theirs:
            homes = {name, getattr(found, "__module__", name)}
            self._modules = self._modules | {home for home in homes if home.partition(".")[0] not in _LIBRARIES}
            self._objects = [*self._objects, found]
        return found

    @property
    def constants(self) -> Constants:
        return constants_of(self._objects)

    def fingerprint(self, used: FileUse) -> str:
        """A hash of the objects' source, constants and data. `used` are the files that making the learner used."""
        definitions = [it for it in self._objects if hasattr(it, "__module__")]
        values = [it for it in self._objects if isinstance(it, int | float | str)]
        files = hashes_of(self._files | used, self.folder) if self._objects else {}
        return digest(sources_of(self._modules, definitions), as_text(self.constants), values, files)
