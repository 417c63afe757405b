"""The algorithm `rllib:ppo`: RLlib's PPO learner, module and connectors, all in the calling process.

There is no RLlib `Algorithm` around them, because one starts Ray even when it has no actors, and cannot be pickled
with its episodes.
"""

import copy
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME
from ray.util.metrics import Metric

from pmt_ray.agents.learners.protocol import Frozen, Horizons, Learner, horizon_of
from pmt_ray.agents.learners.rllib_sampler import Sampler, check_finite
from pmt_ray.agents.learners.rllib_settings import fit_to_spaces, ppo_config, quietly
from pmt_ray.envs.tasks import Task
from pmt_ray.hashing import digest, generator
from pmt_ray.policies.protocol import Loading, Player
from pmt_ray.policies.rllib import Parts, checkpoint_files, rllib_player

_NAME = "rllib:ppo"


class RllibPpo:
    def source_of(self, folder: str) -> str:
        return f"rllib:{folder}"

    def count_envs(self, settings: Mapping[str, Any]) -> int:
        return ppo_config(settings).num_envs_per_env_runner

    def make(self, envs: Sequence[gym.Env], steps: int, seed: int, settings: Mapping[str, Any]) -> Learner:
        return PpoLearner(envs, steps, seed, settings)


class PpoLearner:
    def __init__(self, envs: Sequence[gym.Env], steps: int, seed: int, settings: Mapping[str, Any]):
        self._config = config = ppo_config(settings)
        # Connectors draw from the spaces that they are given.
        observations, actions = copy.deepcopy((envs[0].observation_space, envs[0].action_space))
        fit_to_spaces(config, observations, actions, settings)
        # RLlib draws weights and actions from torch's global generator, and minibatches from NumPy's.
        for_torch, for_numpy, for_envs = generator(seed, _NAME).integers(2**31, size=3).tolist()
        torch.manual_seed(for_torch)
        np.random.seed(for_numpy)
        try:
            spaces = {INPUT_ENV_SINGLE_SPACES: (observations, actions)}
            env_to_module: Any = config.build_env_to_module_connector(spaces=spaces)
            spaces[DEFAULT_MODULE_ID] = (env_to_module.observation_space, actions)
            module_to_env: Any = config.build_module_to_env_connector(spaces=spaces)
            with quietly():
                self.rllib_learner = config.learners(learner_class=_CheckedLearner).build_learner(spaces=spaces)
        except Exception as error:  # RLlib checks no value of model_config, and may raise anything.
            raise ValueError(
                f"RLlib cannot build a network from {observations} to {actions} ({type(error).__name__}: {error}). "
                "Correct model_config."
            ) from error
        module: Any = self.rllib_learner.module[DEFAULT_MODULE_ID]
        self._parts = Parts(env_to_module, module, module_to_env, steps=0)
        self._sampler = Sampler(envs, for_envs, env_to_module, module, module_to_env)
        self._steps, self._rollout = steps, config.total_train_batch_size // len(envs)
        self.horizons = Horizons(discount_horizon=horizon_of(config.gamma), rollout_steps=self._rollout)

    def train(self, should_pause: Callable[[], bool]) -> None:
        while self._parts.steps < self._steps:
            self._take_round()
            if should_pause():
                return

    def frozen(self) -> Frozen:
        self._check_weights()
        module = self._parts.module
        identity = digest(repr(module.model_config), [values.tobytes() for values in module.get_state().values()])
        return _FrozenPpo(pickle.dumps(self._parts), identity)

    def files(self) -> dict[str, bytes]:
        return checkpoint_files(self._parts)

    def _take_round(self) -> None:
        """Sample one batch and update on it, as RLlib's `PPO.training_step` does."""
        episodes: list[Any] = self._sampler.sample(self._rollout)
        self._parts = self._parts._replace(steps=self._parts.steps + sum(map(len, episodes)))
        with np.errstate(all="ignore"):  # A divergence is told once, below.
            self.rllib_learner.update(
                episodes=episodes,
                timesteps={NUM_ENV_STEPS_SAMPLED_LIFETIME: self._parts.steps},
                num_epochs=self._config.num_epochs,
                minibatch_size=self._config.minibatch_size,
                shuffle_batch_per_epoch=self._config.shuffle_batch_per_epoch,
            )
        self._check_weights()

    def _check_weights(self) -> None:
        check_finite(self._parts.module.parameters())


class _CheckedLearner(PPOTorchLearner):
    """RLlib's learner, which here survives pickling, and raises `Diverged` when its outputs are not finite."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for metric in state.values():
            if isinstance(metric, Metric):  # Pickling drops its tags, and it fails without them.
                metric.set_default_tags({"rllib": type(self).__name__})

    def compute_loss_for_module(self, *, fwd_out: dict[str, Any], **rest: Any) -> Any:
        check_finite([fwd_out[Columns.ACTION_DIST_INPUTS]])
        return super().compute_loss_for_module(fwd_out=fwd_out, **rest)


@dataclass(frozen=True)
class _FrozenPpo:
    parts: bytes
    identity: str

    def __call__(self, task: Task, loading: Loading) -> Player:
        return rllib_player(_NAME, pickle.loads(self.parts), [self.identity], task, loading)
