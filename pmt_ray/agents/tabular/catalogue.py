"""The built-in agents by name, with their hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.random import Generator

from pmt_ray.agents.tabular import psrl, q_learners, rho
from pmt_ray.agents.tabular.walk import Walk
from pmt_ray.values import whole, within

# Each with its default and its check.
HYPERPARAMETERS: dict[str, tuple[float, Callable[[Any], float]]] = {
    "epsilon": (0.1, within(0, 1, "such as 0.1")),
    "lr": (0.3, within(0, 1, "such as 0.3", without=0)),
    "batch": (5, whole(1, 1000)),
    "discount": (0.99, within(0, 1, "such as 0.99", without=1)),
    "initial_value": (0.0, within(-1e6, 1e6, "such as 50")),
    "eta": (0.1, within(0, 2, "such as 0.1", without=0)),
    "initial_rate": (0.0, within(-1e6, 1e6, "such as 0.5")),
    "prior": (0.01, within(0.001, 1, "such as 0.01")),
}


@dataclass(frozen=True)
class BuiltIn:
    keys: tuple[str, ...]
    new: Callable[..., Any]
    live: Callable[[Any, Walk, Generator], None]


def _q_learner(method: int, *keys: str) -> BuiltIn:
    return BuiltIn(("epsilon", "lr", *keys), partial(q_learners.new_q_learner, method), q_learners.live)


BUILT_IN = {
    "on_policy_rho": BuiltIn(("epsilon",), rho.new_rho_learner, rho.live),
    "off_policy_rho": BuiltIn(("epsilon", "batch"), rho.new_rho_learner, rho.live),
    "q_learning": _q_learner(q_learners.PLAIN, "discount", "initial_value"),
    "replay_q": _q_learner(q_learners.REPLAY, "batch", "discount", "initial_value"),
    "dyna_q": _q_learner(q_learners.DYNA, "batch", "discount", "initial_value"),
    "n_step_td": _q_learner(q_learners.N_STEP, "batch", "discount", "initial_value"),
    "differential_q": _q_learner(q_learners.DIFFERENTIAL, "eta", "initial_rate"),
    "psrl": BuiltIn(("prior",), psrl.new_sampler, psrl.live),
}
RHO_LEARNERS = ("on_policy_rho", "off_policy_rho")


def make_built_in(
    name: str, settings: dict[str, Any], states: int, steps: int, rng: Generator
) -> Callable[[Walk], None]:
    """A new learner, as a function that takes it through a walk."""
    learner = BUILT_IN[name].new(states, steps, rng, **settings)
    return lambda walk: BUILT_IN[name].live(learner, walk, rng)
