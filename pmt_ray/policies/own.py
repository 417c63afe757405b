"""`python:MODULE:FACTORY[:PATH]`: a user's own policy. docs/policies.md gives the protocol."""

import inspect
import io
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from pmt_ray.envs.lookup import users_factory
from pmt_ray.envs.provenance import sources_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.protocol import Loading, Memory, Player, Rngs


@dataclass(frozen=True, eq=False)
class OwnPolicy:
    theirs: Any
    fingerprint: str

    def act(self, observations: Sequence[Any], _: Sequence[int], rngs: Rngs, memories: Sequence[Memory]) -> Any:
        actions = self.theirs.act(list(observations), memories, rngs)
        if not hasattr(actions, "__len__") or len(actions) != len(observations):
            raise ValueError(f"act must return a list with an action for each of its {len(observations)} observations")
        return actions


def load_own_player(source: str, module: str, name: str, path: Path | None, task: Task, loading: Loading) -> Player:
    factory = users_factory(module, name, loading.folder)
    if path and not path.exists():
        raise InputError(f"{path} does not exist. Correct the path at the end of {source}.")
    takes = inspect.signature(factory).parameters
    if loading.actions and "actions" not in takes:
        raise InputError(f"{source} has no parameter actions, so it cannot be made {loading.actions}. Remove that key.")
    options = {key: value for key in ("actions", "device") if key in takes and (value := getattr(loading, key))}
    try:
        task = task.wrapped_by(factory.wrap) if hasattr(factory, "wrap") else task
        with task.make() as env:
            theirs = factory(env, *([path] if path else []), **options)
        if not hasattr(theirs, "act"):
            raise TypeError(f"{name} must return an object with the method act(observations, memories, rngs)")
        if hasattr(theirs, "wrap") and not task.wrap:
            raise TypeError(f"wrap must belong to {name} itself, because it is used before the policy is made")
        code = sources_of({module, type(theirs).__module__}, [factory, type(theirs)])
        file = path.read_bytes() if path and path.is_file() else None
        policy = OwnPolicy(theirs, digest(name, options, code, file, _content(theirs)))
    except Exception as error:  # The user's code may raise anything.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if place.filename == __file__ else f" ({place.filename}, line {place.lineno})"
        raise InputError(
            f"{source} could not be made for {task.spec.id}: {type(error).__name__}: {error}{where}."
        ) from error
    return Player(task, policy, source, actions=loading.actions, device=options.get("device", "cpu"))


def _content(policy: Any) -> bytes:
    """Its pickle, which also proves that it can travel to a worker. Weights count wherever they were read from."""
    torch = sys.modules.get("torch")

    class ByContent(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            # A tensor's own pickle holds its address, and a set's order changes between processes.
            if torch and isinstance(value, torch.Tensor):
                return digest(np.asarray(value.detach().cpu().double()))
            return digest(sorted(map(repr, value))) if isinstance(value, set | frozenset) else None

    buffer = io.BytesIO()
    ByContent(buffer).dump(policy)
    return buffer.getvalue()
