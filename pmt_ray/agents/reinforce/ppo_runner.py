"""How PPO collects its batches. RLlib's own runner spends milliseconds a step on a single small environment."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.env.single_agent_episode import SingleAgentEpisode

from pmt_ray.agents.reinforce.episodes import new_tape
from pmt_ray.agents.reinforce.moves import places_in
from pmt_ray.agents.reinforce.network import choose, forward, from_layers
from pmt_ray.agents.reinforce.rows import Matrix
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator


class CubeRunner(SingleAgentEnvRunner):
    """Acts with a compiled copy of the module's policy. It notes every reward, and when each visit ended."""

    def begin(self, progression: Progression) -> None:
        self._cube = CubeEnv(**self.config.env_config)
        self._rng = generator(progression.seed, "training")
        self._progression, self._tape = progression, new_tape(progression.size, 1)
        self._observation, self._info = self._cube.reset(seed=progression.seed)
        self.rewards: list[int] = []
        self.visit_ends: list[int] = []

    def policy(self) -> Matrix:
        module: Any = self.module
        parts = (*module.encoder.actor_encoder.modules(), *module.pi.modules())
        linear = [part for part in parts if isinstance(part, torch.nn.Linear)]
        return from_layers([values.detach().numpy() for layer in linear for values in (layer.weight, layer.bias)])

    def _sample(self, *, num_timesteps: int | None = None, **options: Any) -> list[SingleAgentEpisode]:
        weights, episodes = self.policy(), []
        left = num_timesteps or 0
        while left:
            episodes.append(self._play(weights, left))
            left -= len(episodes[-1])
        self._increase_sampled_metrics(num_timesteps, sum(episode.is_done for episode in episodes))
        return episodes

    def _play(self, weights: Matrix, most_steps: int) -> SingleAgentEpisode:
        """The steps from here to the end of the episode under way, or `most_steps` of them if that comes first."""
        size, tape = self._progression.size, self._tape
        goal = self._progression.goals[self._info["task"]]
        observations, logits = [self._observation], []
        actions: list[Any] = []
        rewards: list[Any] = []
        arrived = out_of_time = False
        while len(actions) < most_steps and not (arrived or out_of_time):
            x, y, z = self._observation.nonzero()[0][:3] % size
            site = (x * size + y) * size + z
            forward(weights, places_in(size), site, goal, tape.units, 0, tape.active, tape.chances)
            actions.append(choose(tape.chances, site, self._rng.random()))
            logits.append(np.log(tape.chances[site]))
            self._observation, reward, arrived, out_of_time, _ = self._cube.step(actions[-1])
            observations.append(self._observation)
            rewards.append(reward)
        self.rewards += map(int, rewards)
        if arrived or out_of_time:
            self._observation, self._info = self._cube.reset()
            if self._info["visit"] > len(self.visit_ends):
                self.visit_ends.append(len(self.rewards))
        outputs = {
            Columns.ACTION_DIST_INPUTS: logits,
            Columns.ACTION_LOGP: [row[action] for row, action in zip(logits, actions, strict=True)],
        }
        return SingleAgentEpisode(
            observations=observations,
            actions=actions,
            rewards=rewards,
            terminated=arrived,
            truncated=out_of_time,
            extra_model_outputs=outputs,
            len_lookback_buffer=0,
        ).to_numpy()
