"""Collecting an RLlib learner's batches from environments in lockstep.

RLlib's own runner makes its environments itself, spends a vector step on each reset, and hides their exceptions.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import torch
from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.env.single_agent_episode import SingleAgentEpisode

from pmt_ray.agents.learners.protocol import Diverged
from pmt_ray.policies.rllib_policy import Choice, choices_in, new_episode, typed_copies


def check_finite(tensors: Iterable[torch.Tensor]) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise Diverged


class Sampler:
    def __init__(
        self,
        envs: Sequence[gym.Env],
        first_seed: int,
        env_to_module: ConnectorPipelineV2,
        module: RLModule,
        module_to_env: ConnectorPipelineV2,
    ):
        self._envs, self._first_seed = envs, first_seed
        self._env_to_module, self._module, self._module_to_env = env_to_module, module, module_to_env
        self._episodes: list[SingleAgentEpisode] = []
        # Kept between batches, because connectors rewrite an episode's last observation and must see it only once.
        self._inputs: dict[str, Any] = {}
        self._shared: dict[str, Any] = {}  # what one pipeline tells the other

    def sample(self, steps_each: int) -> list[SingleAgentEpisode]:
        """The episodes, whole or in part, of the next `steps_each` steps in every environment."""
        if not self._episodes:
            self._episodes = [self._reset(env, self._first_seed + place) for place, env in enumerate(self._envs)]
            self._inputs = self._connect(self._env_to_module, {}, self._episodes)
        batch = [episode for _ in range(steps_each) for episode in self._step()]
        unfinished = self._episodes
        self._episodes = [episode.cut(len_lookback_buffer=1) for episode in unfinished]
        return [episode.to_numpy() for episode in batch + unfinished if len(episode)]

    def _step(self) -> list[SingleAgentEpisode]:
        """The episodes that ended, after one step in every environment."""
        ended = []
        for place, (env, choice) in enumerate(zip(self._envs, self._choose(), strict=True)):
            observation, reward, terminated, truncated, _ = env.step(choice.for_env)
            episode = self._episodes[place]
            episode.add_env_step(
                typed_copies([observation], self._env_to_module)[0],
                choice.action,
                float(reward),
                terminated=bool(terminated),
                truncated=bool(truncated),
                extra_model_outputs=choice.outputs,
            )
            if episode.is_done:
                ended.append(episode)
                self._episodes[place] = self._reset(env)
        if ended:  # A truncation is bootstrapped from its last observation.
            self._connect(self._env_to_module, {}, ended)
        self._inputs = self._connect(self._env_to_module, {}, self._episodes)
        return ended

    def _choose(self) -> list[Choice]:
        outputs = self._module.forward_exploration(self._inputs)
        check_finite([outputs[Columns.ACTION_DIST_INPUTS]])
        return choices_in(self._connect(self._module_to_env, outputs, self._episodes))

    def _reset(self, env: gym.Env, seed: int | None = None) -> SingleAgentEpisode:
        observation, _ = env.reset(seed=seed)
        return new_episode(typed_copies([observation], self._env_to_module)[0], self._env_to_module)

    def _connect(self, pipeline: ConnectorPipelineV2, batch: dict, episodes: list[Any]) -> dict[str, Any]:
        return pipeline(rl_module=self._module, batch=batch, episodes=episodes, explore=True, shared_data=self._shared)
