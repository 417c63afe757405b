"""A finite MDP, and the chain that a policy makes of it."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pmt_ray.chains.chain import Chain, States, Vector
from pmt_ray.chains.checks import finite_array, numbered_row, real_array, stochastic_rows
from pmt_ray.chains.labels import frame_states, in_state_order
from pmt_ray.errors import InputError

_TO_OUR_LAYOUT = "pymdptoolbox's layout, (A, S, S), needs numpy.transpose(transitions, (1, 0, 2))."


class FiniteMDP:
    """A Markov decision process that never ends, with S states and A actions. Give it to `exact_measures`.

    Args:
        transitions: The chance T(s' | s, a) of each next state. Give an array of shape (S, A, S), or a sparse matrix of
            shape (S·A, S) in which row s·A + a is for state s and action a.
        rewards: The mean reward R(s, a), as an array of shape (S, A). The shape may be (S,) if the action does not
            matter.
        start: The chance of beginning in each state. It matters only if some states cannot reach others.

    Attributes:
        transitions (scipy.sparse.csr_array): The transitions, with the shape (S·A, S).
        rewards (numpy.ndarray): The rewards, with the shape (S, A).
        start (numpy.ndarray | None): The chance of beginning in each state, if it was given.

    Raises:
        InputError: A shape is wrong, or a row is not a probability distribution.
    """

    def __init__(self, transitions: Any, rewards: Any, start: Any = None):
        is_list = isinstance(transitions, list | tuple) or getattr(transitions, "dtype", None) == np.dtype(object)
        if is_list and any(map(sparse.issparse, transitions)):
            raise InputError(
                "transitions holds several sparse matrices. If there is one for each action, as in pymdptoolbox, "
                "give scipy.sparse.hstack(transitions).reshape(-1, S)."
            )
        array, self._states = real_array(transitions, "transitions"), frame_states(transitions)
        states = array.shape[-1] if array.ndim in (2, 3) and 0 not in array.shape else 0
        if not states or (array.shape[0] != states if array.ndim == 3 else array.shape[0] % states):
            advice = f" {_TO_OUR_LAYOUT}" if array.ndim == 3 and array.shape[1] == states else ""
            raise InputError(f"transitions has the shape {array.shape}. Give (S, A, S), or a sparse (S·A, S).{advice}")
        self._notes: list[str] = []
        if array.shape == (states,) * 3 and (array != array.transpose((1, 0, 2))).sum():
            self._notes.append(
                "With as many actions as states, the shape does not show the layout. transitions was read as "
                f"[state, action, next state], and {_TO_OUR_LAYOUT}"
            )
        array = array.reshape(-1, states)
        actions = array.shape[0] // states
        self.transitions = stochastic_rows(
            array, lambda row: f"the row of state {row // actions}, action {row % actions}", self._notes
        )
        if getattr(rewards, "ndim", 0) == 3:
            raise InputError(
                "rewards has one for each transition. Give their means, (S, A): with both arrays as "
                "[state, action, next state], that is (transitions * rewards).sum(axis=2)."
            )
        given = finite_array(
            in_state_order(rewards, self._states, "rewards"), [(states, actions), (states,)], "rewards"
        )
        self.rewards: Vector = given.reshape(states, -1) + np.zeros(actions)
        self.start: Vector | None = None
        if start is not None:
            row = finite_array(in_state_order(start, self._states, "start"), [(states,)], "start")[None]
            self.start = stochastic_rows(row, lambda _: "start").toarray()[0]
        self._jump = 0.0

    def __repr__(self) -> str:
        return "<FiniteMDP of {:,} states and {:,} actions>".format(*self.rewards.shape)


def smoothed(mdp: FiniteMDP, smoothing: float) -> FiniteMDP:
    """Add `smoothing` to every transition probability and renormalise, so that every policy is unichain."""
    added = smoothing * len(mdp.rewards)
    result = copy(mdp)
    result.transitions, result._jump = mdp.transitions / (1 + added), (mdp._jump + added) / (1 + added)
    return result if smoothing else mdp


def expected_next(mdp: FiniteMDP, values: Vector) -> Vector:
    """For each state and action."""
    return (mdp.transitions @ values).reshape(mdp.rewards.shape) + mdp._jump * values.mean()


def chain_of(mdp: FiniteMDP, policy: NDArray) -> Chain:
    """`policy` holds an action for each state, or a row of probabilities."""
    states, actions = mdp.rewards.shape
    if policy.ndim == 1:
        rows = np.arange(states) * actions + policy
        return Chain(mdp.transitions[rows], mdp.rewards.ravel()[rows], mdp._jump)
    mixer = sparse.csr_array((policy.ravel(), np.arange(policy.size), np.arange(states + 1) * actions))
    return Chain(mixer @ mdp.transitions, (policy * mdp.rewards).sum(axis=1), mdp._jump)


def uniform_policy(mdp: FiniteMDP) -> Vector:
    return np.full(mdp.rewards.shape, 1 / mdp.rewards.shape[1])


def given_policy(mdp: FiniteMDP, policy: Any) -> Vector:
    states, actions = mdp.rewards.shape
    array = finite_array(in_state_order(policy, mdp._states, "policy"), [(states,), (states, actions)], "policy")
    if array.ndim == 2:
        return stochastic_rows(array, lambda row: f"policy: {numbered_row(row)}").toarray()
    if len(faults := np.flatnonzero(~np.isin(array, np.arange(actions)))):
        raise InputError(f"policy: state {faults[0]} has the action {array[faults[0]]:g}. Give 0 to {actions - 1}.")
    return np.eye(actions)[array.astype(int)]


def on_states(mdp: FiniteMDP, states: States) -> FiniteMDP:
    """The MDP on a set of states that no action leaves."""
    size, actions = mdp.rewards.shape
    if len(states) == size:
        return mdp
    rows = (states[:, None] * actions + np.arange(actions)).ravel()
    return FiniteMDP(mdp.transitions[rows][:, states], mdp.rewards[states])
