"""Loading a Stable-Baselines3 (SB3) agent from its files.

The usual networks are *rebuilt* as our own `Actor`, which is faster. SB3's own policy classes run the rest.
"""

import math
from dataclasses import replace
from pathlib import Path

from pmt_ray.envs.modules import look_for_modules_in
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.fit import check_fit, differences
from pmt_ray.policies.protocol import HOW_TO_TRUST, Loading, Player, Policy
from pmt_ray.policies.sb3_actor import normalising, rebuild_actor, shape_of
from pmt_ray.policies.sb3_classes import TIME_FEATURE
from pmt_ray.policies.sb3_files import (
    NeedsTrust,
    NotRebuilt,
    SavedModel,
    check_pickles,
    read_model,
    read_normalisation,
    reading,
)
from pmt_ray.policies.sb3_folders import AgentFiles
from pmt_ray.policies.sb3_policy import load_sb3_policy
from pmt_ray.policies.sb3_statistics import choose_statistics


def load_sb3_player(source: str, files: AgentFiles, task: Task, loading: Loading) -> Player:
    config, model = files.settings("config"), read_model(files.model)
    if config.get("vec_env_wrapper"):
        raise InputError(f"{files.notes / 'config.yml'} sets vec_env_wrapper. Load this agent through python: instead.")
    statistics_file, doubts = choose_statistics(source, model, files)
    trained_on = files.trained_on or ("Ant-v3" if task.spec.name == "Ant" and _is_from_old_ant(model) else None)
    if not loading.trust:
        check_pickles(model)
    actions = loading.actions_on(task)
    policy: Policy
    try:
        policy = actor = _actor(model, files, statistics_file, task, actions == "sampled", loading.device)
        check_fit(actor, source, trained_on, task)
        device = actor.device
    except NotRebuilt:
        if loading.trust:
            look_for_modules_in(loading.folder)
        try:
            task, policy, more = load_sb3_policy(
                source, model, files, statistics_file, task, actions == "sampled", loading.trust
            )
        except NeedsTrust as reason:
            raise InputError(
                f"{reason}. That takes SB3's own loader, which runs code from the agent's files, so nothing was run. "
                f"If you trust them, {HOW_TO_TRUST}."
            ) from None
        device, doubts = "cpu", doubts + more
    warnings = (*differences(source, trained_on, files.trained_kwargs(), task), *doubts)
    steps = model.data.get("num_timesteps")
    return Player(task, policy, source, trained_on, warnings, actions, device, steps, folder=files.model.parent)


def _is_from_old_ant(model: SavedModel) -> bool:
    """Whether the model was trained under `gym` on 111 observations, which Ant had until v4."""
    space = model.data["observation_space"]
    return "'gym.spaces" in space[":type:"] and shape_of(space) == (111,)


def _actor(
    model: SavedModel, files: AgentFiles, statistics_file: Path | None, task: Task, is_sampled: bool, device: str
) -> Actor:
    """The agent rebuilt as an `Actor`. Raises `NotRebuilt` if its network or its wrappers do not allow that."""
    wrappers, stack = files.wrappers(), files.stack()
    has_time = len(wrappers) == 1 and bool(TIME_FEATURE.fullmatch(str(wrappers[0])))
    if not files.has_zoo_preprocessing() and (stack != 1 or (wrappers and not has_time)):
        raise NotRebuilt
    sizes = [
        math.prod(shape or ()) for shape in (shape_of(model.data["observation_space"]), task.observation_space.shape)
    ]
    if not files.settings("config") and sizes[0] > sizes[1] and sizes[0] % sizes[1] == 0:  # It may be a stack.
        raise NotRebuilt
    with reading(model.path):
        actor = rebuild_actor(model, is_sampled, device)
    if has_time:
        actor = replace(actor, mlp=replace(actor.mlp, time_limit=task.time_limit or 1000))  # The wrapper's default.
    return normalising(actor, read_normalisation(statistics_file) if statistics_file else {}, statistics_file)
