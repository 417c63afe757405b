"""The error for a study in which no cell has a t_ret, because every reward rate is too near zero."""

from typing import Any

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.kinds.mixing.plan import Plan
from pmt_ray.rollout.store import Store

_CAUSE = "rel_error: the reward rate is too near zero for a relative error"
_IF_RARE = "If rewards are only rare, raise pool or horizon."


class NoRelativeError(InputError):
    """Its message is for the command line. `advice` words it for other callers."""

    def __init__(self, epsilon: str | None):
        self._epsilon = epsilon
        advice = self.advice("an absolute epsilon instead, as in --set")
        super().__init__(f"{advice} The rollouts are stored and will be reused.")

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args

    def advice(self, what_to_give: str) -> str:
        if self._epsilon is None:
            return f"{_CAUSE}, because every reward was 0. Check that the policy can earn a reward. {_IF_RARE}"
        return f"{_CAUSE}. Give {what_to_give} epsilon={self._epsilon}, a tenth of the rewards' mean size. {_IF_RARE}"


def fitting_epsilon(plan: Plan, store: Store) -> str | None:
    """A tenth of the rewards' mean size, to one digit, or None if all are zero.

    No fixed number would do: with an ε that is larger than the rewards, every t_ret is 1.
    """
    total, steps = 0.0, 0
    for block in plan.blocks:
        rewards = store.read_block(block.name).rewards
        total, steps = total + np.abs(rewards).sum(), steps + rewards.size
    return np.format_float_positional(float(f"{total / steps / 10:.1g}"), trim="-") if total else None
