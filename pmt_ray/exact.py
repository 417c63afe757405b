"""The exact measures of a user's own chain, MDP or environment."""

from typing import Any

import numpy as np
from scipy import sparse

from pmt_ray.chains.absorption import add_absorption_time
from pmt_ray.chains.checks import finite_array, numbered_row, transition_matrix
from pmt_ray.chains.labels import Labels, frame_states, in_state_order, keys
from pmt_ray.chains.mdp import FiniteMDP, chain_of, smoothed, uniform_policy
from pmt_ray.chains.measures import Question, measure_chain
from pmt_ray.chains.policies import POLICIES, measure_mdp
from pmt_ray.errors import InputError
from pmt_ray.values import chance, checked, one_of, positive


def finite_mdp(env: Any) -> FiniteMDP:
    """Return the transitions and rewards of a small environment, as an MDP that never ends.

    A step that would end an episode leads to the state after a reset. Wrappers and time limits play no part.

    Args:
        env: An environment or its id. It must be one of pmt-ray's grid worlds, or have a table of transitions as
            Gymnasium's FrozenLake, Taxi and CliffWalking do.

    Raises:
        InputError: The environment has no table of transitions, or is too large.
    """
    import gymnasium

    from pmt_ray.envs.grid_env import GridEnv
    from pmt_ray.envs.grid_model import check_model_size, exact_model

    try:
        env = (gymnasium.make(env) if isinstance(env, str) else env).unwrapped
    except (gymnasium.error.Error, ImportError, AttributeError) as error:
        raise InputError(f"Give a Gymnasium environment, or its id: {error}") from None
    if not isinstance(env, GridEnv):
        return mdp_of_table(env)
    check_model_size(env.grid)
    return exact_model(env.world)


def exact_measures(
    model: Any,
    rewards: Any = None,
    *,
    policy: Any = "optimal",
    exploration: float = 0.1,
    epsilon: float = 0.25,
    rel_error: float | None = None,
    lazy: bool = False,
    smoothing: float = 0.0,
    region: Any = None,
    tasks: Any = None,
    within_task: Any = None,
) -> dict[str, Any]:
    """Return the mixing times, reward rate and other measures of a Markov chain or MDP, calculated without sampling.

    Args:
        model: A transition matrix, which may be dense, sparse or a DataFrame. It may also be a `FiniteMDP`, or an
            environment that `finite_mdp` takes.
        rewards: The reward of each state, if `model` is a matrix. A Series is matched to the states by its index.
        policy: The policy that is followed, if `model` is an MDP. Give "optimal", "uniform", "epsilon_greedy", an
            action for each state, or an array of probabilities indexed by state and action.
        exploration: The chance that "epsilon_greedy" takes a uniformly random action in place of the optimal one.
        epsilon: The total variation distance allowed in `t_mix` and `t_cesaro`, and the error allowed in `t_ret`.
        rel_error: The error allowed in `t_ret` as a share of the reward rate, in place of `epsilon`.
        lazy: Whether to measure (P + I)/2 in place of the matrix P. That chain stays put half of the time, so it is
            never periodic.
        smoothing: A number that is added to every transition probability before the rows are normalised again. Any
            value above 0 lets every state reach every other.
        region: A set of states, as their numbers or as a mask. The result then has the region's boundary, and how long
            the chain stays in it.
        tasks: A label for each state that names its task. It is needed for the task diameter.
        within_task: A label for each state that names its place within its task. It is needed for the within-task
            diameter.

    Returns:
        The measures by name. A measure that was skipped is None, and the entry "notes" says why.

    Raises:
        InputError: The model or a setting cannot be used. If a row of the matrix is at fault, the message names it.
    """
    is_env = isinstance(model, str) or hasattr(model, "unwrapped")
    is_matrix = not is_env and not isinstance(model, FiniteMDP)
    notes: list[str] = []
    if is_matrix:
        states, matrix = frame_states(model), transition_matrix(model, numbered_row, notes)
        paid = np.zeros(matrix.shape[0]) if rewards is None else in_state_order(rewards, states, "rewards")
        mdp = FiniteMDP(matrix, paid)
    elif rewards is not None:
        raise InputError("rewards: an MDP has its own. To give a policy, write policy=.")
    else:
        mdp = finite_mdp(model) if is_env else model
        states, notes = mdp._states, [*mdp._notes]
    size = len(mdp.rewards)
    question = Question(
        checked("epsilon", positive, epsilon),
        None if rel_error is None else checked("rel_error", positive, rel_error),
        has_rewards=not is_matrix or rewards is not None,
        start=mdp.start,
        region=None if region is None else _mask(region, size, states, notes),
        tasks=_labels("tasks", in_state_order(tasks, states, "tasks"), size),
        within_task=_labels("within_task", in_state_order(within_task, states, "within_task"), size),
    )
    mdp = smoothed(mdp, checked("smoothing", chance, smoothing))
    if is_matrix:
        chain = chain_of(mdp, chances := uniform_policy(mdp))
        result = measure_chain(chain.lazy() if lazy else chain, question)
    else:
        policy = checked("policy", one_of(*POLICIES), policy) if isinstance(policy, str) else policy
        result = measure_mdp(mdp, policy, checked("exploration", chance, exploration), bool(lazy), question)
        chances = result.values["policy"]
    result.values["absorption_time"] = None
    if chances is not None:
        add_absorption_time(result, chain_of(mdp, chances), mdp.start, bool(lazy))
    return result.values | {"notes": notes + result.notes}


def _mask(region: Any, size: int, states: Labels | None, notes: list[str]) -> Any:
    given = np.array(list(region) if isinstance(region, set | frozenset) else region, ndmin=1)
    if given.dtype == bool:
        return finite_array(in_state_order(region, states, "region"), [(size,)], "region") > 0
    if not given.size or not np.isin(given, np.arange(size)).all():
        raise InputError(f"region: give one or more states from 0 to {size - 1}, or a mask of booleans.")
    if states is not None and keys(states) != keys(range(size)) and set(keys(given)) <= set(keys(states)):
        notes.append("region: its numbers were read as places that count from 0, and not as the states' labels.")
    return np.isin(np.arange(size), given)


def _labels(name: str, labels: Any, size: int) -> Any:
    if labels is not None and np.shape(labels) != (size,):
        raise InputError(f"{name} has the shape {np.shape(labels)}. Give a label for each of the {size:,} states.")
    return None if labels is None else np.unique(labels, return_inverse=True)[1]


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
