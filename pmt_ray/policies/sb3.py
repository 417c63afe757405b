"""An SB3 agent from its files. Its actor is rebuilt where that is possible, and otherwise it needs the user's trust."""

import re
from dataclasses import replace
from pathlib import Path

from pmt_ray.envs.lookup import look_for_modules_in
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.cnn import NatureCnn
from pmt_ray.policies.fit import check_fit, differences
from pmt_ray.policies.protocol import Loading, Player, Policy
from pmt_ray.policies.sb3_actor import rebuild_actor
from pmt_ray.policies.sb3_files import NeedsTrust, SavedModel, check_pickles, read_model, read_normalisation, reading
from pmt_ray.policies.sb3_folders import AgentFiles, choose_statistics
from pmt_ray.policies.sb3_trusted import load_trusted

_TIME_FEATURE = re.compile(r"(sb3_contrib\.common|rl_zoo3|utils)\.wrappers(\.time_feature)?\.TimeFeatureWrapper")


def load_sb3_player(source: str, files: AgentFiles, task: Task, loading: Loading) -> Player:
    config, model = files.settings("config"), read_model(files.model)
    if config.get("vec_env_wrapper"):
        raise InputError(f"{files.notes / 'config.yml'} sets vec_env_wrapper. Load this agent through python: instead.")
    statistics, doubts = choose_statistics(source, model, files)
    trained_on = files.trained_on or ("Ant-v3" if task.spec.name == "Ant" and _is_from_old_ant(model) else None)
    if not loading.trust:
        check_pickles(model)
    actions = loading.actions or ("sampled" if task.game else "greedy")  # as in the zoo
    policy: Policy
    try:
        policy = actor = _actor(model, files, statistics, task, actions == "sampled", loading.device)
        check_fit(actor, source, trained_on, task)
        device = actor.features.device if isinstance(actor.features, NatureCnn) else "cpu"
    except NeedsTrust as reason:
        if not loading.trust:
            raise InputError(
                f"{reason}. That takes SB3's own loader, which runs code from the agent's files, so nothing was run. "
                "If you trust them, set trust: true, or pass --trust."
            ) from None
        look_for_modules_in(loading.folder)
        (task, policy), device = load_trusted(model, files, statistics, task, actions == "sampled"), "cpu"
    warnings = (*differences(source, trained_on, files.trained_kwargs(), task), *doubts)
    return Player(task, policy, source, trained_on, warnings, actions, device, model.data.get("num_timesteps"))


def _is_from_old_ant(model: SavedModel) -> bool:
    """Under `gym`, Ant had 111 observations until v4."""
    space = model.data["observation_space"]
    return "'gym.spaces" in space[":type:"] and (space.get("_shape") or space.get("shape")) == [111]


def _actor(model: SavedModel, files: AgentFiles, path: Path | None, task: Task, is_sampled: bool, device: str) -> Actor:
    """`path` is that of its statistics."""
    wrappers, stack = files.wrappers(), files.stack()
    has_time = len(wrappers) == 1 and bool(_TIME_FEATURE.fullmatch(str(wrappers[0])))
    if not files.has_zoo_preprocessing() and (stack != 1 or (wrappers and not has_time)):
        raise NeedsTrust(f"{files.notes / 'config.yml'} sets env_wrapper to {wrappers} and frame_stack to {stack}")
    with reading(model.path):
        actor = rebuild_actor(model, is_sampled, device)
    mlp = replace(actor.mlp, time_limit=task.time_limit or 1000) if has_time else actor.mlp  # The wrapper's default.
    if path and (statistics := read_normalisation(path)):
        mean, std, clip = statistics
        if actor.features:
            raise NeedsTrust(f"{path} normalises observations that are not a vector")
        if mean.shape != mlp.input_mean.shape:
            raise InputError(
                f"{path} has {mean.size} inputs and its agent has {mlp.input_mean.size}. Fetch both again."
            )
        mlp = replace(mlp, input_mean=mean, input_std=std, input_clip=clip)
    return replace(actor, mlp=mlp)
