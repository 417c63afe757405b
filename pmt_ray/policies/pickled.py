"""The policy `pickle:PATH`: a pickled function from an observation to an action, as a `python:` learner leaves one."""

import pickle
from pathlib import Path

from pmt_ray.envs.modules import look_for_modules_in, noting_imports
from pmt_ray.envs.provenance import sources_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.callables import Function
from pmt_ray.policies.own import OwnPolicy, own_player
from pmt_ray.policies.protocol import HOW_TO_TRUST, Loading, Player


def load_pickled_player(source: str, path: Path, task: Task, loading: Loading) -> Player:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Correct the path in {source}.")
    if not loading.trust:
        raise InputError(f"{path} is a pickle, and can run code. If you trust it, {HOW_TO_TRUST}.")
    if loading.actions:
        raise InputError(f"{source} is a plain function, so it cannot be made {loading.actions}. Remove actions.")
    named: set[str] = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> object:
            named.add(module)
            return super().find_class(module, name)

    look_for_modules_in(loading.folder)
    try:
        with noting_imports(loading.folder), path.open("rb") as file:
            function = Unpickler(file).load()
    except Exception as error:  # A pickle may raise anything.
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}: {error}). Any module that it names must be installed, or "
            f"lie in {loading.folder}."
        ) from error
    if not callable(function):
        raise InputError(f"{path} holds a {type(function).__name__}, and no function from an observation to an action.")
    fingerprint = digest(path.read_bytes(), sources_of(named, []))
    return own_player(source, OwnPolicy(Function(function), fingerprint, task.action_space), task, None)
