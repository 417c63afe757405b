"""Checking a trained network against the task that it is asked to run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.envs.lookup import PAPER_TASKS
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.actor import Actor, OneHot
from pmt_ray.policies.cnn import NatureCnn
from pmt_ray.policies.mlp import Mlp

# Ant-v3 adds 84 contact forces to these, but they were always zero in the simulator that its agents trained on.
_ANT_V3_LIVE_OBSERVATIONS = 27


def check_fit(actor: Actor, source: str, trained_on: str | None, task: Task) -> None:
    home = _home(trained_on) if trained_on else "the task"
    advice = f"Run it on {home} with the kwargs it was trained with, or choose another policy."
    if wanted := _observations_wanted(actor, trained_on, task.observation_space):
        given = task.observation_space
        given_text = f"shape {given.shape}" if isinstance(given, spaces.Box) else given
        raise InputError(
            f"{source} does not fit {task.spec.id}: it takes {wanted}, and the task gives {given_text}. {advice}"
        )
    if not _actions_fit(actor.mlp, task.action_space):
        raise InputError(f"{source} does not fit {task.spec.id}: it cannot act in {task.action_space}. {advice}")


def differences(source: str, trained_on: str | None, trained_kwargs: Mapping[str, Any], task: Task) -> tuple[str, ...]:
    """A warning for each way in which the task differs from the one that the agent was trained on."""
    if trained_on is None:
        return ()
    warnings, home = [], _home(trained_on)
    # Under the zoo's preprocessing, a game's ids differ only in stickiness.
    is_same_game = task.has_zoo_preprocessing and home == f"{task.game}NoFrameskip-v4"
    if is_same_game and task.sticky:
        warnings.append(f"{source} was trained without sticky actions, so it may do worse with sticky {task.sticky:g}.")
    if task.spec.id != home and not is_same_game:
        warnings.append(
            f"{source} was trained on {trained_on} and runs here on {task.spec.id}. Versions can differ in physics "
            f"and reward, so it may do worse than on {home}."
        )
    if unset := {key: value for key, value in trained_kwargs.items() if task.kwargs.get(key) != value}:
        warnings.append(f"{source} was trained on {trained_on} with the kwargs {unset}, which this task does not set.")
    return tuple(warnings)


def _home(trained_on: str) -> str:
    """The id on which to run an agent from `trained_on`. Gymnasium no longer has the paper's v3 tasks."""
    return trained_on.replace("-v3", "-v4") if trained_on.removesuffix("-v3") in PAPER_TASKS else trained_on


def _observations_wanted(actor: Actor, trained_on: str | None, space: Space) -> str | None:
    """Words for the observations that the actor takes, or None if `space` gives just those."""
    if isinstance(actor.features, OneHot):
        return None if space == spaces.Discrete(actor.features.size) else f"one of {actor.features.size} states"
    shape = space.shape if isinstance(space, spaces.Box) else None
    if isinstance(actor.features, NatureCnn):
        channels, *sides = actor.features.shape
        fits = shape in ((channels, *sides), (*sides, channels)) and space.dtype == np.uint8
        return None if fits else f"images of shape {actor.features.shape}"
    expected = _ANT_V3_LIVE_OBSERVATIONS if trained_on == "Ant-v3" else actor.mlp.num_observations
    return None if shape == (expected,) else f"{expected} observations"


def _actions_fit(mlp: Mlp, space: Space) -> bool:
    outputs = len(mlp.biases[-1])
    if mlp.head == "argmax":
        return space == spaces.Discrete(outputs)
    return (
        isinstance(space, spaces.Box)
        and space.shape == (outputs,)
        and np.allclose(space.low, mlp.action_low)
        and np.allclose(space.high, mlp.action_high)
    )
