"""`python:MODULE:FACTORY`: a user's own agent, in plain Python. docs/reference/tabular.md gives the protocol."""

import reprlib
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from numpy.random import Generator

from pmt_ray.agents.tabular.walk import Walk, take
from pmt_ray.envs.grid_world import ACTIONS
from pmt_ray.envs.modules import users_factory
from pmt_ray.envs.provenance import sources_of
from pmt_ray.errors import InputError, RunError
from pmt_ray.hashing import digest

_PROTOCOL = (
    "It is called as FACTORY(num_states, num_actions, rng, **hyperparameters), and returns an object with "
    "act(state) and learn(state, action, reward, next_state)."
)


@dataclass(frozen=True)
class OwnAgent:
    source: str
    fingerprint: str
    # A trial can import the user's module only once it has begun, which is after its arguments are unpickled.
    pickled_factory: bytes = field(repr=False)

    def make(self, settings: dict[str, Any], states: int, steps: int, rng: Generator) -> Callable[[Walk], None]:
        with self._blamed(settings, RunError):
            theirs = cloudpickle.loads(self.pickled_factory)(states, ACTIONS, rng, **settings)

        def live(walk: Walk) -> None:
            state = int(walk.seen[0])
            with self._blamed(settings, RunError):
                for time in range(len(walk.rewards)):
                    action = _checked(theirs.act(state))
                    reward, following = take(walk, time, action)
                    theirs.learn(state, action, reward, following)
                    state = following

        return live

    def try_out(self, settings: dict[str, Any], states: int) -> None:
        """Take one made-up step, so that most mistakes show before Ray starts."""
        with self._blamed(settings, InputError):
            theirs = cloudpickle.loads(self.pickled_factory)(states, ACTIONS, np.random.default_rng(0), **settings)
            theirs.learn(0, _checked(theirs.act(0)), 0.0, 1)

    @contextmanager
    def _blamed(self, settings: dict[str, Any], kind: type[Exception]) -> Iterator[None]:
        """Turn any error into one of this `kind`, which names the agent and the line at fault."""
        try:
            yield
        except Exception as error:  # The user's code may raise anything.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f". {_PROTOCOL}" if place.filename == __file__ else f" ({place.filename}, line {place.lineno})."
            given = f" with {settings}" if settings else ""
            raise kind(f"{self.source}{given} failed: {type(error).__name__}: {error}{where}") from error


def _checked(action: Any) -> int:
    if not isinstance(action, int | np.integer) or not 0 <= action < ACTIONS:
        raise ValueError(f"act gave {reprlib.repr(action)}, not an integer from 0 to {ACTIONS - 1}")
    return int(action)


def load_own_agent(source: str, folder: Path) -> OwnAgent:
    _, module, name = source.split(":")
    factory = users_factory(module, name, folder)
    try:
        pickled = cloudpickle.dumps(factory)
    except Exception as error:
        raise InputError(f"{source} cannot be sent to a worker: {error}. Define it in a module of its own.") from error
    code = sources_of({module, getattr(factory, "__module__", module)}, [factory])
    # The file of a script that is running need not hold what its names mean by now.
    return OwnAgent(source, digest(source, code, pickled if module == "__main__" else None), pickled)
