"""The player of an SB3 model that is in memory. A copy of its network acts, just as the model's saved zip would."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import data_to_json

from pmt_ray.envs.provenance import layers_of
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.live import Live
from pmt_ray.policies.actions import stop_at_nan
from pmt_ray.policies.actor import Actor
from pmt_ray.policies.callables import load_callable_player
from pmt_ray.policies.fit import check_fit
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.sb3_actor import normalising, rebuild_actor
from pmt_ray.policies.sb3_files import NotRebuilt, SavedModel, Statistics, statistics_in
from pmt_ray.policies.sb3_policy import Sb3Policy, view_for
from pmt_ray.snapshot import Snapshot

# These leave observations and actions as they are, but for an image's axes, which `predict` moves by itself.
_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder, vec_env.VecTransposeImage)
_SET_ENV = "Give it that environment first, as in model.set_env(VecNormalize.load(path, vec_env))."
_TRIALS = 32
# The attributes of a model that, with its network, decide how it acts.
POLICY_SETTINGS = ("policy_class", "policy_kwargs", "observation_space", "action_space", "exploration_rate")


def is_sb3(given: Any) -> bool:
    return isinstance(given, BaseAlgorithm | BasePolicy)


def load_live_sb3_player(source: Live, task: Task, loading: Loading) -> Player:
    statistics, count, doubts = _vector_wrappers(source, source.given)
    if task.has_zoo_preprocessing:
        count = 1 if count == 4 else count  # It has that stack already.
    else:
        doubts += _missing_wrappers(source, source.given, task)
    return player_of_model(source, statistics, count, doubts, task, loading)


def player_of_model(
    source: Live,
    statistics: Mapping[str | None, Statistics],
    count: int | None,
    doubts: Sequence[str],
    task: Task,
    loading: Loading,
) -> Player:
    """The player of a model that sees observations under these statistics, in stacks of `count` frames."""
    model, actions = source.given, loading.actions_on(task)
    network = Snapshot(getattr(model, "policy", model)).copy().cpu().requires_grad_(False)
    if any(weights.isnan().any() for weights in network.parameters()):
        raise InputError(f"{source} has NaN among its weights, so its training diverged. Use an earlier checkpoint.")
    view, more = view_for(source, network, task, statistics, count)
    viewed = task if view.is_plain else task.wrapped_by(view)
    warnings, steps = (*doubts, *more), getattr(model, "num_timesteps", None)
    if isinstance(model, BaseAlgorithm) and not _predicts_as_usual(model):
        player = load_callable_player(source, viewed, loading)
        return replace(player, warnings=player.warnings + warnings, trained_steps=steps)

    is_sampled, exploration_rate = actions == "sampled", getattr(model, "exploration_rate", 0)
    if view.stack.frames == 1:
        with suppress(NotRebuilt):
            actor = normalising(_rebuilt(source, model, network, is_sampled, loading.device), statistics, source)
            check_fit(actor, source, None, task)
            return Player(task, actor, source, None, warnings, actions, actor.device, steps)
    stop_at_nan(network)
    policy = Sb3Policy(network, is_sampled, exploration_rate, view.has_masks, digest("live", source, actions))
    return Player(viewed, policy, source, None, warnings, actions, trained_steps=steps)


def _vector_wrappers(source: str, model: Any) -> tuple[dict[str | None, Statistics], int | None, list[str]]:
    """The model's VecNormalize statistics, its number of stacked frames if that is known, and any warnings."""
    env, found = getattr(model, "env", None), {}
    while isinstance(env, vec_env.VecEnvWrapper):
        if (kind := type(env)) in (vec_env.VecNormalize, vec_env.VecFrameStack) and kind not in found:
            found[kind] = env
        elif kind not in _HARMLESS:
            raise InputError(
                f"{source} acts through a {kind.__name__}, whose work cannot be done again on the tasks. Do it in a "
                "Gymnasium wrapper, which the tasks have too, or give a function from an observation to an action."
            )
        env = env.venv
    normalised, stacked = found.get(vec_env.VecNormalize), found.get(vec_env.VecFrameStack)
    is_on_policy = isinstance(model, OnPolicyAlgorithm)
    # An off-policy model keeps a raw observation in any case.
    if is_on_policy and model._last_original_obs is not None and normalised is None:
        raise InputError(f"{source} was trained under VecNormalize, and would act on the wrong inputs. {_SET_ENV}")
    doubt = (
        f"{source} has no environment, so it gets the tasks' observations as they are. If it was trained under "
        f"VecNormalize, those are the wrong inputs. {_SET_ENV}"
    )
    statistics = statistics_in(normalised, vars) if normalised else {}
    count = stacked.stacked_obs.n_stack if stacked else None if env is None else 1
    return statistics, count, [doubt] if env is None and not is_on_policy else []


def _missing_wrappers(source: str, model: Any, task: Task) -> list[str]:
    """A warning for each wrapper of observations or actions that the model was trained under and the task lacks.

    Only training environments that are in this process can be looked at.
    """

    def kinds(env: gym.Env) -> set[str]:
        changing = (gym.ObservationWrapper, gym.ActionWrapper)
        return {type(layer).__name__ for layer in layers_of(env) if isinstance(layer, changing)}

    trained_on = getattr(getattr(getattr(model, "env", None), "unwrapped", None), "envs", [])
    if not trained_on or not (wanted := set.intersection(*map(kinds, trained_on))):
        return []
    with task.make() as env:
        return [
            f"{source} was trained under {name}, which {task.spec.id} lacks here, so its inputs or actions may mean "
            "something else. Give the task the wrappers that it was trained with."
            for name in sorted(wanted - kinds(env))
        ]


def _predicts_as_usual(model: BaseAlgorithm) -> bool:
    return str(getattr(model.predict, "__module__", "")).startswith(("stable_baselines3.", "sb3_contrib."))


def _rebuilt(source: str, model: Any, network: Any, is_sampled: bool, device: str) -> Actor:
    """The model as an `Actor`, rebuilt from what `model.save` would write.

    A model can be changed in ways that saving misses. So the two are compared on some observations, and `NotRebuilt` is
    raised if they differ.
    """
    if not isinstance(model, BaseAlgorithm):
        raise NotRebuilt
    # Bounds are read from their printed form.
    with np.printoptions(precision=8, threshold=10**6, suppress=False, floatmode="maxprec", formatter={}):
        data = json.loads(data_to_json({key: getattr(model, key, None) for key in POLICY_SETTINGS}))
    tensors = {name: tensor.float().numpy() for name, tensor in network.state_dict().items()}
    network.observation_space.seed(0)
    try:
        actor = rebuild_actor(SavedModel(Path(source), data, tensors), is_sampled, device)
        seen = _trial_observations(network.observation_space)
        ours, theirs = replace(actor, noise=None).act(seen, [], []), network.predict(seen, deterministic=True)[0]
    except Exception as error:  # Layers that were added or replaced may fit nothing.
        raise NotRebuilt from error
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-3, atol=1e-4):
        raise NotRebuilt
    return actor


def _trial_observations(space: gym.Space) -> Any:
    """A batch of random observations. A vector is not drawn from its bounds, because those may be vast."""
    if isinstance(space, gym.spaces.Box) and len(space.shape) == 1:
        return space.np_random.standard_normal((_TRIALS, *space.shape), np.float32)
    return np.array([space.sample() for _ in range(_TRIALS)])
