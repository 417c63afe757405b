"""The policy `rllib:PATH`: a checkpoint's module and both of its connector pipelines, frozen, with no Algorithm."""

import copy
import json
import pickle
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import ray
import torch
import tree  # type: ignore[import-untyped]
from gymnasium import Space, spaces
from ray.rllib.connectors.common import NumpyToTensor
from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils.spaces.space_utils import get_base_struct_from_space

from pmt_ray.envs.modules import look_for_modules_in
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.actions import stop_at_nan
from pmt_ray.policies.protocol import Loading, Memory, Player
from pmt_ray.policies.rllib_files import CheckpointReader, plain_filter_state
from pmt_ray.policies.rllib_policy import RllibPolicy

_MARKER = "rllib_checkpoint.json"
_RECIPE = "class_and_ctor_args.pkl"
_MODULE = "learner_group/learner/rl_module/default_policy"
_RUNNER = "env_runner"
_ENV_TO_MODULE = "env_to_module_connector"
_MODULE_TO_ENV = "module_to_env_connector"
_STEPS = "num_env_steps_sampled_lifetime"
# A connector of the user's own does not say how far back it looks.
_LEAST_LOOKBACK = 32


class Parts(NamedTuple):
    """What an RLlib policy is made of."""

    env_to_module: ConnectorPipelineV2
    module: TorchRLModule
    module_to_env: ConnectorPipelineV2
    steps: int  # of training


def load_rllib_player(source: str, path: Path, task: Task, loading: Loading) -> Player:
    _check_folder(path)
    if loading.trust:
        look_for_modules_in(loading.folder)
    reader = CheckpointReader(loading.trust)
    # When the driver had no env runner, the pipelines lie at the top.
    runner = path / _RUNNER if (path / _RUNNER).is_dir() else path
    # Building a network draws its first weights, and the caller's generator should not feel that.
    with torch.random.fork_rng(devices=[]):
        env_to_module = _read_pipeline(reader, runner / _ENV_TO_MODULE)
        _check_spaces(source, env_to_module, task)
        module_to_env = _read_pipeline(reader, runner / _MODULE_TO_ENV)
        module = _read_module(reader, path / _MODULE)
        steps = 0
        if runner != path:
            with reader.reading(runner / "state.pkl") as state:
                steps = int(state.get(_STEPS, 0))
    return rllib_player(source, Parts(env_to_module, module, module_to_env, steps), reader.digests, task, loading)


def rllib_player(source: str, parts: Parts, digests: list[str], task: Task, loading: Loading) -> Player:
    """The player of `parts`, which it keeps and changes. `digests` are hashes that cover all that they hold."""
    actions = loading.actions or "greedy"
    pasts = [getattr(c, key, 0) for c in parts.env_to_module.connectors for key in ("num_frames", "n_prev_actions")]
    policy = RllibPolicy(
        parts.env_to_module,
        parts.module.eval(),
        parts.module_to_env,
        explore=actions == "sampled",
        trained_steps=parts.steps,
        lookback=max(_LEAST_LOOKBACK, *pasts),
        fingerprint=digest("rllib", ray.__version__, digests, actions),
    )
    with torch.random.fork_rng(devices=[]):
        policy = _tried(source, policy, task)
    stop_at_nan(parts.module)
    return Player(task, policy, source, actions=actions, trained_steps=parts.steps or None)


def checkpoint_files(parts: Parts) -> dict[str, bytes]:
    """The files of an Algorithm's checkpoint that its policy needs, by their paths in the checkpoint's folder."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        parts.module.save_to_path(folder / _MODULE)
        for place, pipeline in {_ENV_TO_MODULE: parts.env_to_module, _MODULE_TO_ENV: parts.module_to_env}.items():
            # Left to fetch the states itself, a pipeline fails at a connector that has none.
            states = {type(connector).__name__: connector.get_state() for connector in pipeline.connectors}
            pipeline.save_to_path(folder / _RUNNER / place, state=states)
        (folder / _RUNNER / "state.pkl").write_bytes(pickle.dumps({_STEPS: parts.steps}))
        (folder / _MARKER).write_text(json.dumps({"ray_version": ray.__version__}))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def _check_folder(path: Path) -> None:
    advice = "Give the folder that save_to_path or Tune wrote."
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. {advice}")
    if not (path / _MARKER).is_file():
        inside = [*path.glob(f"*/{_MARKER}"), *path.glob(f"*/checkpoint_*/{_MARKER}")]
        if found := sorted(str(marker.parent) for marker in inside):
            advice = f"Give one of the checkpoint folders in it, such as {found[-1]}."
        elif around := [parent for parent in path.parents if (parent / _MARKER).is_file()]:
            advice = f"Give the whole checkpoint, {around[0]}, which has the connectors too."
        raise InputError(f"{path} is not an RLlib checkpoint: it has no {_MARKER}. {advice}")
    if (path / "policies").is_dir():
        raise InputError(f"{path} is from RLlib's old API stack. Train with the new one, which is RLlib's default.")
    # Unpickling would ask for trust first, because this connector holds a function of the user's.
    if any(b"AgentToModuleMapping" in file.read_bytes() for file in path.glob(f"**/{_ENV_TO_MODULE}/{_RECIPE}")):
        raise InputError(f"{path} is a multi-agent checkpoint. Tasks have one agent: train without config.multi_agent.")


def _read_pipeline(reader: CheckpointReader, folder: Path) -> ConnectorPipelineV2:
    with reader.reading(folder / _RECIPE) as recipe:
        arguments, keywords = recipe["ctor_args_and_kwargs"]
        for kind, _, settings in keywords["connectors"]:
            if issubclass(kind, NumpyToTensor):
                settings.update(device=None, pin_memory=False)
        pipeline = recipe["class"](*arguments, **keywords)
    for connector in pipeline.connectors:
        saved = folder / type(connector).__name__ / "state.pkl"
        if isinstance(connector, MeanStdFilter):
            _restore_filter(reader, connector, saved)
        elif saved.parent.is_dir():
            with reader.reading(saved) as state:
                connector.set_state(state)
    return pipeline


def _restore_filter(reader: CheckpointReader, connector: MeanStdFilter, path: Path) -> None:
    with reader.reading(path) as saved:
        state = plain_filter_state(saved)
        # A checkpoint holds the driver's copy, and RLlib merges remote statistics into it only if it comes first.
        if all(moments["num_pushes"] < 2 for moments in state[None]["running_stats"]):
            raise InputError(
                f"{path} holds a filter that has seen no observations, so the statistics of training are lost. "
                "Save after training. With remote env runners, leave merge_env_runner_states on and make the "
                "MeanStdFilter the first connector, or train with num_env_runners=0."
            )
        connector.set_state(state)
    connector._update_stats = False


def _read_module(reader: CheckpointReader, folder: Path) -> TorchRLModule:
    with reader.reading(folder / _RECIPE) as recipe:
        arguments, keywords = recipe["ctor_args_and_kwargs"]
        module = recipe["class"](*arguments, **{**keywords, "inference_only": True})
    with reader.reading(folder / "module_state.pkl") as weights:
        # RLlib would let a recurrent module keep random weights for these.
        if missing := module.state_dict().keys() - weights.keys():
            raise KeyError(min(missing))
        module.set_state(weights)
    return module


def _check_spaces(source: str, pipeline: ConnectorPipelineV2, task: Task) -> None:
    observations, actions = pipeline.input_observation_space, pipeline.input_action_space
    if _layout(observations) != _layout(task.observation_space):
        cause = f"it observes {observations}, and the task gives {task.observation_space}"
    elif actions != task.action_space:
        cause = f"it acts in {actions}, and the task takes {task.action_space}"
    else:
        return
    raise InputError(
        f"{source} does not fit {task.spec.id}: {cause}. "
        "Run it on the environment that it was trained on, with the same wrappers, or choose another policy."
    )


def _layout(space: Space) -> Any:
    """A space without the bounds of its boxes, which a task's kwargs may move."""
    parts = get_base_struct_from_space(space)
    return tree.map_structure(lambda part: part.shape if isinstance(part, spaces.Box) else part, parts)


def _tried(source: str, policy: RllibPolicy, task: Task) -> RllibPolicy:
    """The policy, with `draws_by_itself` set from two trial steps. A fault then shows here, and not in a worker."""
    space = copy.deepcopy(task.observation_space)
    space.seed(0)
    memory: Memory = {}
    rngs = [np.random.default_rng(0)]
    before = torch.get_rng_state()
    try:
        policy.step([space.sample()], rngs, [memory])
        inputs, _ = policy.step([space.sample()], rngs, [memory])
    except Exception as error:  # The user's module or connectors may raise anything.
        raise InputError(
            f"{source} cannot act on {task.spec.id} ({type(error).__name__}: {error}). "
            "Its module and connectors must work from observations and past actions alone, with no rewards or infos."
        ) from error
    if any(torch.is_tensor(part) and part.isnan().any() for part in tree.flatten(inputs)):
        raise InputError(
            f"{source} has a connector that needs previous rewards, which policies are not told here. "
            "Train without them, as with n_prev_rewards=0."
        )
    return replace(policy, draws_by_itself=not torch.equal(before, torch.get_rng_state()))
