"""Continual World's ten tasks, from Meta-World 3.1.1, and Meta-World's scripted experts as their policy.

Meta-World needs an older MuJoCo than the rest of this project, so it has a virtual environment of its own.
"""

import warnings

import gymnasium as gym
import numpy as np

try:
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS
    from metaworld.policies import ENV_POLICY_MAP
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}. Continual World needs Meta-World 3.1.1, which needs MuJoCo 3.3.0. In a clone of pmt-ray, "
        "`make continual-world` builds an environment with both, and runs this study in it"
    ) from error

EPISODE_STEPS = 200
TASKS = (
    "hammer",
    "push-wall",
    "faucet-close",
    "push-back",
    "stick-pull",
    "handle-press-side",
    "push",
    "shelf-place",
    "window-close",
    "peg-unplug-side",
)


class RandomGoals(gym.Wrapper):
    """A task whose goal is shown, and is drawn afresh at each reset together with the places of its objects.

    Meta-World's benchmarks first draw 50 goals, with a reset for each, which takes seconds. This makes the bare robot.
    """

    metadata = {"render_modes": []}

    def __init__(self, name: str):
        robot = ALL_V3_ENVIRONMENTS[f"{name}-v3"]()
        robot.seeded_rand_vec = robot._set_task_called = True
        robot._partially_observable = False
        del robot.sawyer_observation_space  # It was cached with the goal hidden.
        robot.observation_space = robot.sawyer_observation_space
        super().__init__(robot)

    def reset(self, *, seed=None, options=None):
        robot = self.env
        if seed is not None:
            robot.np_random = np.random.default_rng(seed)  # Its own reset ignores a seed.
        # Its reset lays the scene out twice, and some rewards rely on both layouts being the same. So draw one first.
        robot._freeze_rand_vec = False
        robot.reset_model()
        robot._freeze_rand_vec = True
        return robot.reset()


class Expert:
    def __init__(self, env: gym.Env):
        self.script = ENV_POLICY_MAP[f"{env.spec.kwargs['name']}-v3"]()

    def act(self, observations, memories, rngs) -> np.ndarray:
        # A script may write into its observation. It leaves clipping to the robot, and warns each time that it does.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return np.clip([self.script.get_action(observation.copy()) for observation in observations], -1, 1)


for task in TASKS:
    gym.register(task, RandomGoals, max_episode_steps=EPISODE_STEPS, disable_env_checker=True, kwargs={"name": task})
