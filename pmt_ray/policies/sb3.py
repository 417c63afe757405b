"""An SB3 agent from its files. Its actor is rebuilt where that is possible, and otherwise it needs the user's trust."""

import re
from dataclasses import replace

from pmt_ray.envs.lookup import look_for_modules_in
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.cnn import NatureCnn
from pmt_ray.policies.fit import check_fit, differences
from pmt_ray.policies.protocol import Agent, Loading, Policy
from pmt_ray.policies.sb3_actor import rebuild_actor
from pmt_ray.policies.sb3_files import NeedsTrust, SavedModel, check_pickles, read_model, read_normalisation, reading
from pmt_ray.policies.sb3_folders import AgentFiles
from pmt_ray.policies.sb3_trusted import load_trusted

_TIME_FEATURE = re.compile(r"(sb3_contrib\.common|rl_zoo3|utils)\.wrappers(\.time_feature)?\.TimeFeatureWrapper")
_ATARI = "stable_baselines3.common.atari_wrappers.AtariWrapper"


def load_sb3_agent(source: str, files: AgentFiles, task: Task, loading: Loading) -> Agent:
    config, model = files.settings("config"), read_model(files.model)
    if config.get("vec_env_wrapper"):
        raise InputError(f"{files.notes / 'config.yml'} sets vec_env_wrapper. Load this agent through python: instead.")
    if config.get("normalize") and not files.statistics():
        raise InputError(
            f"this agent was trained with normalize: true, but {files.notes / 'vecnormalize.pkl'} is missing. "
            "Without those statistics it would act on the wrong inputs. Copy the agent's whole folder."
        )
    if not loading.trust:
        check_pickles(model)
    actions = loading.actions or ("sampled" if task.game else "greedy")  # as in the zoo
    policy: Policy
    try:
        policy = actor = _actor(model, files, task, actions == "sampled", loading.device)
        check_fit(actor, source, files.trained_on, task)
        device = actor.features.device if isinstance(actor.features, NatureCnn) else "cpu"
    except NeedsTrust as reason:
        if not loading.trust:
            raise InputError(
                f"{reason}. That takes SB3's own loader, which runs code from the agent's files, so nothing was run. "
                "If you trust them, set trust: true, or pass --trust."
            ) from None
        look_for_modules_in(loading.folder)
        (task, policy), device = load_trusted(model, files, task, actions == "sampled"), "cpu"
    warnings = (*differences(source, files.trained_on, files.trained_kwargs(), task), *_doubts(source, model, files))
    return Agent(task, policy, source, files.trained_on, warnings, actions, device, model.data.get("num_timesteps"))


def _actor(model: SavedModel, files: AgentFiles, task: Task, is_sampled: bool, device: str) -> Actor:
    wrappers, stack = files.wrappers(), files.settings("config").get("frame_stack") or 1
    has_time = len(wrappers) == 1 and bool(_TIME_FEATURE.fullmatch(str(wrappers[0])))
    if (wrappers, stack) != ([_ATARI], 4) and (stack != 1 or (wrappers and not has_time)):
        raise NeedsTrust(f"{files.notes / 'config.yml'} sets env_wrapper to {wrappers} and frame_stack to {stack}")
    with reading(model.path):
        actor = rebuild_actor(model, is_sampled, device)
    mlp = replace(actor.mlp, time_limit=task.time_limit or 1000) if has_time else actor.mlp  # The wrapper's default.
    if (path := files.statistics()) and (statistics := read_normalisation(path)):
        mean, std, clip = statistics
        if actor.features:
            raise NeedsTrust(f"{path} normalises observations that are not a vector")
        if mean.shape != mlp.input_mean.shape:
            raise InputError(
                f"{path} has {mean.size} inputs and its agent has {mlp.input_mean.size}. Fetch both again."
            )
        mlp = replace(mlp, input_mean=mean, input_std=std, input_clip=clip)
    return replace(actor, mlp=mlp)


def _doubts(source: str, model: SavedModel, files: AgentFiles) -> list[str]:
    """A zip alone does not say which statistics belong to it."""
    statistics = files.statistics()
    # On-policy algorithms fill this field only under VecNormalize. The others always do.
    if not statistics and model.data.get("_last_original_obs") and "buffer_size" not in model.data:
        return [
            f"{source} was trained under VecNormalize, and runs here without its statistics. If observations were "
            f"normalised, it acts on the wrong inputs: save them as {files.notes / 'vecnormalize.pkl'}."
        ]
    if statistics and files.is_checkpoint and not statistics.stem.endswith("_steps"):
        return [f"{source} has no statistics of its own, so it uses those from the end of training: {statistics}."]
    return []
