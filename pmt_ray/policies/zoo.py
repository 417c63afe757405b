"""The policies `zoo:ALGO`, from a folder laid out as rl-zoo3 saves agents: ALGO/ENV_N/ENV.zip."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.policies.fit import fit_to_task
from pmt_ray.policies.mlp import MlpPolicy
from pmt_ray.policies.protocol import Agent
from pmt_ray.policies.sb3_actor import read_actor
from pmt_ray.policies.sb3_files import read_normalisation, read_settings

ALGORITHMS = ("ppo", "a2c", "trpo", "sac")
_TIME_FEATURE = re.compile(r"(sb3_contrib\.common|rl_zoo3|utils)\.wrappers(\.time_feature)?\.TimeFeatureWrapper")
_UNSUPPORTED = ("frame_stack", "vec_env_wrapper")


def load_zoo_agent(algorithm: str, task: Task, zoo_dir: Path | None) -> Agent:
    folder, env_id = _find(algorithm, task, zoo_dir)
    config_path = folder / env_id / "config.yml"
    config = read_settings(config_path)
    for key in _UNSUPPORTED:
        if config.get(key):
            raise InputError(f"{config_path} sets {key}, which is not supported. Choose another agent.")

    policy = read_actor(folder / f"{env_id}.zip")
    if _has_time_feature(config, config_path):
        policy = replace(policy, time_limit=task.time_limit or 1000)  # The wrapper's own default.
    if config.get("normalize"):
        policy = _normalised(policy, folder / env_id / "vecnormalize.pkl")

    arguments_path = folder / env_id / "args.yml"
    arguments = read_settings(arguments_path) if arguments_path.exists() else {}
    trained_kwargs = (config.get("env_kwargs") or {}) | (arguments.get("env_kwargs") or {})
    return fit_to_task(policy, f"zoo:{algorithm}", env_id, trained_kwargs, task)


def _find(algorithm: str, task: Task, zoo_dir: Path | None) -> tuple[Path, str]:
    """The latest run on this very environment, or else on the highest other version of it."""
    if zoo_dir is None:
        raise InputError(
            f"zoo:{algorithm} needs a folder of agents, such as a clone of DLR-RM/rl-trained-agents. "
            "Set PMT_ZOO_DIR or the study's zoo_dir, or use the policy bundled."
        )
    if not zoo_dir.is_dir():
        raise InputError(f"{zoo_dir} is not a folder. Correct PMT_ZOO_DIR or the study's zoo_dir.")
    pattern = re.compile(rf"({re.escape(task.spec.name)}-v(\d+))_(\d+)")
    runs = [match for folder in zoo_dir.glob(f"{algorithm}/*") if (match := pattern.fullmatch(folder.name))]
    if not runs:
        others = [other for other in ALGORITHMS if any(zoo_dir.glob(f"{other}/{task.spec.name}-v*_*"))]
        advice = f"Use zoo:{' or zoo:'.join(others)} for this task" if others else "Give this task another policy"
        raise InputError(
            f"{zoo_dir} has no {algorithm} agent for {task.spec.name} (no folder {algorithm}/{task.spec.name}-v*_N). "
            f"{advice}, or leave it out."
        )
    best = max(runs, key=lambda run: (run[1] == task.spec.id, int(run[2]), int(run[3])))
    return zoo_dir / algorithm / best[0], best[1]


def _has_time_feature(config: dict[str, Any], config_path: Path) -> bool:
    wrappers = config.get("env_wrapper") or []
    wrappers = wrappers if isinstance(wrappers, list) else [wrappers]
    if len(wrappers) > 1 or any(not _TIME_FEATURE.fullmatch(str(wrapper)) for wrapper in wrappers):
        raise InputError(
            f"{config_path} sets env_wrapper to {config['env_wrapper']}. "
            "Only a plain TimeFeatureWrapper is supported. Choose another agent."
        )
    return bool(wrappers)


def _normalised(policy: MlpPolicy, path: Path) -> MlpPolicy:
    if not path.exists():
        raise InputError(
            f"this agent was trained with normalize: true, but {path} is missing. "
            "Without those statistics it would act on the wrong inputs. Copy the agent's whole folder."
        )
    if (statistics := read_normalisation(path)) is None:
        return policy
    mean, std, clip = statistics
    if mean.shape != policy.input_mean.shape:
        raise InputError(f"{path} has {mean.size} inputs and its agent has {policy.input_mean.size}. Fetch both again.")
    return replace(policy, input_mean=mean, input_std=std, input_clip=clip)
