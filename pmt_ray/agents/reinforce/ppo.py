"""RLlib's PPO on the cube, with the paper's network as its policy. It starts no actor, so it fits a one-CPU trial."""

import tempfile
from bisect import bisect_right
from typing import Any

from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from pmt_ray.agents.reinforce.network import HIDDEN
from pmt_ray.agents.reinforce.ppo_runner import CubeRunner
from pmt_ray.agents.reinforce.settings import PPO_BATCH, PPO_EPOCHS, Course, Settings
from pmt_ray.envs.cube import CubeEnv
from pmt_ray.envs.cube_tasks import Progression
from pmt_ray.hashing import generator


def ppo_config(progression: Progression, course: Course, how: Settings) -> PPOConfig:
    cube = {
        "size": progression.size,
        "num_tasks": len(progression.goals),
        "switching": progression.switching,
        "tau": course.tau or "episode",
        "episode_cap": course.episode_cap,
    }
    network = DefaultModelConfig(fcnet_hiddens=[HIDDEN, HIDDEN], fcnet_activation="relu", vf_share_layers=False)
    return (
        PPOConfig()
        .environment(_ConfiguredCube, env_config=cube)
        .env_runners(num_env_runners=0, env_runner_cls=CubeRunner)
        .learners(num_learners=0)
        .rl_module(model_config=network)
        .training(
            lr=how.lr,
            gamma=how.discount,
            entropy_coeff=how.entropy,
            train_batch_size_per_learner=PPO_BATCH,
            minibatch_size=PPO_BATCH,
            num_epochs=PPO_EPOCHS,
        )
        .debugging(seed=int(generator(progression.seed, "ppo").integers(2**30)), log_sys_usage=False)
    )


class Ppo:
    """One seed's learner. An update follows every PPO_BATCH steps, wherever in an episode or a visit that falls."""

    def __init__(self, progression: Progression, course: Course, how: Settings):
        self._course = course
        self.algorithm = TidyPPO(ppo_config(progression, course, how))
        self._runner: Any = self.algorithm.env_runner
        self._runner.begin(progression)
        self.weights = self._runner.policy()
        self.step = self.visit = 0

    @property
    def reward(self) -> int:
        return sum(self._runner.rewards[: self.step])

    def train(self, until_step: int, until_visit: int) -> None:
        """Go on until `until_step` steps or `until_visit` visits are over. `weights` are those in force then."""
        runner = self._runner
        while True:
            ended = runner.visit_ends[until_visit - 1] if until_visit <= len(runner.visit_ends) else until_step
            self.step = min(until_step, ended, self._course.steps)
            if self.step <= len(runner.rewards):
                break
            self.weights = runner.policy()
            self.algorithm.train()
        if self.step == len(runner.rewards):
            self.weights = runner.policy()
        self.visit = bisect_right(runner.visit_ends, self.step)


class _ConfiguredCube(CubeEnv):
    def __init__(self, config: dict[str, Any]):
        super().__init__(**config)


class TidyPPO(PPO):
    def _setup_logdir(self) -> None:
        # Nothing is logged, yet RLlib would leave an empty folder in ~/ray_results for every seed.
        self._logdir = tempfile.gettempdir()  # type: ignore[assignment]
