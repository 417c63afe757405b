"""A Gymnasium toy-text environment as a continuing MDP."""

from typing import Any

import numpy as np
from scipy import sparse

from pmt_ray.chains.mdp import FiniteMDP
from pmt_ray.errors import InputError


def mdp_of_table(env: Any) -> FiniteMDP:
    """`env.P[s][a]` lists (probability, next state, reward, terminated). A step that terminates leads to a reset."""
    if not hasattr(env, "P") or not hasattr(env, "initial_state_distrib"):
        raise InputError(
            f"{type(env).__name__} has no table of transitions. It needs P and initial_state_distrib, "
            "as FrozenLake, Taxi and CliffWalking have. Or give a FiniteMDP."
        )
    if getattr(env, "fickle_passenger", False):
        raise InputError("Taxi's table leaves out the fickle passenger. Make it with fickle_passenger=False.")
    states, actions = int(env.observation_space.n), int(env.action_space.n)
    outcomes = [(s * actions + a, *outcome) for s in range(states) for a in range(actions) for outcome in env.P[s][a]]
    rows, chances, following, rewards, ends = map(np.array, zip(*outcomes, strict=True))
    start = np.asarray(env.initial_state_distrib, np.float64)
    going_on = sparse.csr_array((chances * (1 - ends), (rows, following)), shape=(states * actions, states))
    ending = sparse.csr_array(np.bincount(rows, chances * ends)[:, None]) @ sparse.csr_array(start[None])
    return FiniteMDP(going_on + ending, np.bincount(rows, chances * rewards).reshape(states, actions), start)
