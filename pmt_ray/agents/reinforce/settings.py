"""What a learner is told: the problem, and its hyperparameters."""

from typing import NamedTuple

BASELINES = ("none", "mean", "standardize")
PPO_BATCH, PPO_EPOCHS = 100, 4


class Course(NamedTuple):
    """The time that a learner has. A `tau` of 0 makes each episode a visit."""

    steps: int
    tau: int
    episode_cap: int

    @property
    def most_visits(self) -> int:
        return -(-self.steps // max(self.tau, 1))


class Settings(NamedTuple):
    lr: float
    discount: float
    entropy: float
    baseline: int = 0  # an index into BASELINES
    replays: int = 0  # past episodes in each update
    reservoir: int = 0  # past episodes kept
