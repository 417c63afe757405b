"""Checking a trained network against the task that it is asked to run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from pmt_ray.envs.tasks import PAPER_TASKS, Task
from pmt_ray.errors import InputError
from pmt_ray.policies.mlp import MlpPolicy
from pmt_ray.policies.protocol import Agent

# Ant-v3 adds 84 contact forces to these, but they were always zero in the simulator that its agents trained on.
_ANT_V3_LIVE_OBSERVATIONS = 27


def fit_to_task(
    policy: MlpPolicy, source: str, trained_on: str, trained_kwargs: Mapping[str, Any], task: Task
) -> Agent:
    home = trained_on.replace("-v3", "-v4") if task.spec.name in PAPER_TASKS else trained_on
    expected = _ANT_V3_LIVE_OBSERVATIONS if trained_on == "Ant-v3" else policy.num_observations
    advice = f"Run it on {home} with the kwargs it was trained with, or choose another policy."
    if not isinstance(task.observation_space, spaces.Box) or task.observation_space.shape != (expected,):
        raise InputError(
            f"{source} does not fit {task.spec.id}: it takes {expected} observations, "
            f"and the task gives shape {task.observation_space.shape}. {advice}"
        )
    if not _actions_fit(policy, task.action_space):
        raise InputError(f"{source} does not fit {task.spec.id}: it cannot act in {task.action_space}. {advice}")

    warnings = []
    if task.spec.id != home:
        warnings.append(
            f"{source} was trained on {trained_on} and runs here on {task.spec.id}. Versions can differ in physics "
            f"and reward, so it may do worse than on {home}."
        )
    if unset := {key: value for key, value in trained_kwargs.items() if task.kwargs.get(key) != value}:
        warnings.append(f"{source} was trained on {trained_on} with the kwargs {unset}, which this task does not set.")
    return Agent(task, policy, source, trained_on, tuple(warnings))


def _actions_fit(policy: MlpPolicy, space: Space) -> bool:
    outputs = len(policy.biases[-1])
    if policy.head == "argmax":
        return space == spaces.Discrete(outputs)
    return (
        isinstance(space, spaces.Box)
        and space.shape == (outputs,)
        and np.allclose(space.low, policy.action_low)
        and np.allclose(space.high, policy.action_high)
    )
