"""An RLlib module between its two connector pipelines, stepped as RLlib's own env runner steps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import tree  # type: ignore[import-untyped]
from gymnasium.vector.utils import concatenate, create_empty_array
from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.connectors.module_to_env import GetActions
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.spaces.space_utils import unbatch

from pmt_ray.policies.actions import BadAction
from pmt_ray.policies.protocol import Memory, Rngs
from pmt_ray.policies.sampling import seed_torch


@dataclass(frozen=True)
class RllibPolicy:
    env_to_module: ConnectorPipelineV2
    module: RLModule
    module_to_env: ConnectorPipelineV2
    explore: bool
    trained_steps: int  # where exploration schedules stand
    lookback: int  # the past steps that connectors can count on
    fingerprint: str
    draws_by_itself: bool = True  # whether the module or a connector uses random numbers, as DQN's exploration does

    @property
    def exact_in_any_batch(self) -> bool:
        return self.draws_by_itself  # It then acts for one environment at a time.

    def act(
        self, observations: Sequence[Any], episode_steps: Sequence[int], rngs: Rngs, memories: Sequence[Memory]
    ) -> list[Any]:
        if self.draws_by_itself:
            actions = []
            with torch.random.fork_rng(devices=[]):
                for observation, rng, memory in zip(observations, rngs, memories, strict=True):
                    seed_torch(rng)
                    actions += self.step([observation], [rng], [memory])[1]
        else:
            actions = self.step(observations, rngs, memories)[1]
        if any(np.isnan(part).any() for part in tree.flatten(actions)):
            raise BadAction
        return actions

    @torch.no_grad()
    def step(
        self, observations: Sequence[Any], rngs: Rngs, memories: Sequence[Memory]
    ) -> tuple[dict[str, Any], list[Any]]:
        """What the module was given, and the actions for the environments."""
        copies = typed_copies(observations, self.env_to_module)
        episodes = [self._extend(memory, copy) for memory, copy in zip(memories, copies, strict=True)]
        context: dict = {"rl_module": self.module, "episodes": episodes, "explore": self.explore, "shared_data": {}}

        inputs = self.env_to_module(batch={}, **context)
        if self.explore:
            outputs = self.module.forward_exploration(inputs, t=self.trained_steps)
            if Columns.ACTIONS not in outputs and type(self.module_to_env[0]) is GetActions:
                outputs[Columns.ACTIONS] = self._sample(outputs[Columns.ACTION_DIST_INPUTS], rngs)
        else:
            outputs = self.module.forward_inference(inputs)
        choices = choices_in(self.module_to_env(batch=outputs, **context))
        for memory, choice in zip(memories, choices, strict=True):
            memory["action"], memory["outputs"] = choice.action, choice.outputs
        return inputs, [choice.for_env for choice in choices]

    def _sample(self, logits: torch.Tensor, rngs: Rngs) -> Any:
        """The actions that RLlib's GetActions would sample, but with a generator for each row."""
        distribution, rows = self.module.get_exploration_action_dist_cls(), []
        with torch.random.fork_rng(devices=[]):
            for row, rng in zip(logits.split(1), rngs, strict=True):
                seed_torch(rng)
                rows.append(distribution.from_logits(row).sample())
        return tree.map_structure(lambda *parts: torch.cat(parts), *rows)

    def _extend(self, memory: Memory, observation: Any) -> SingleAgentEpisode:
        """The recent past of an environment's episode, up to `observation`."""
        if not memory:
            memory["episode"] = new_episode(observation, self.env_to_module)
            return memory["episode"]
        if len(memory["episode"]) >= self.lookback:
            memory["episode"] = memory["episode"].cut(self.lookback)
        # Policies are told no rewards. NaN shows up a connector that uses them, where zero would mislead it.
        memory["episode"].add_env_step(observation, memory["action"], np.nan, extra_model_outputs=memory["outputs"])
        return memory["episode"]


class Choice(NamedTuple):
    action: Any  # as the module gave it
    for_env: Any  # scaled to the action space
    outputs: dict[str, Any]  # the rest, such as a recurrent state


def choices_in(outputs: dict[str, Any]) -> list[Choice]:
    """A `Choice` for each environment, from the outputs of a module-to-env pipeline."""
    actions = outputs.pop(Columns.ACTIONS)
    for_envs = outputs.pop(Columns.ACTIONS_FOR_ENV, actions)
    return [
        Choice(action, for_env, {key: column[row] for key, column in outputs.items()})
        for row, (action, for_env) in enumerate(zip(unbatch(actions), unbatch(for_envs), strict=True))
    ]


def typed_copies(observations: Sequence[Any], env_to_module: ConnectorPipelineV2) -> list[Any]:
    """Copies of the observations in their space's dtype, as a vector environment would give them."""
    space = env_to_module.input_observation_space
    return unbatch(concatenate(space, observations, create_empty_array(space, len(observations))))


def new_episode(observation: Any, env_to_module: ConnectorPipelineV2) -> SingleAgentEpisode:
    episode = SingleAgentEpisode(
        observation_space=env_to_module.input_observation_space, action_space=env_to_module.input_action_space
    )
    episode.add_env_reset(observation)
    return episode
