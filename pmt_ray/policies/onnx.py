"""The policy `onnx:PATH`: a graph that was exported from any framework. docs/reference/policies.md gives the rules."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from onnx import GraphProto, ModelProto

from pmt_ray.envs.interface import naming_the_old_interface, restart
from pmt_ray.envs.tasks import Task
from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.onnx_actor import Inputs, OnnxActor, one_thread_session
from pmt_ray.policies.onnx_graph import Port, check_repeatable, inputs_of, last_operation, nodes_behind, read_model
from pmt_ray.policies.onnx_inputs import match_inputs
from pmt_ray.policies.onnx_outputs import match_output
from pmt_ray.policies.own import OwnPolicy, own_player
from pmt_ray.policies.protocol import Loading, Player

# Raise this with any change to the actions that a given graph takes, so that older rollouts are not reused.
_ONNX_REVISION = 1


def load_onnx_player(source: str, path: Path, task: Task, loading: Loading) -> Player:
    # Greedy even on Atari, because a graph does not say whether its scores are logits or Q-values.
    model, actions = read_model(path), loading.actions or "greedy"
    with task.make() as env, naming_the_old_interface(env):
        observation, _ = restart(env, seed=0)
    try:
        actor = _actor(model, task, observation, is_sampled=actions == "sampled")
    except InputError as error:
        raise InputError(f"{source} cannot act on {task.spec.id}: {error}") from error
    policy = OwnPolicy(actor, digest("onnx", _ONNX_REVISION, actor.model, actions), task.action_space)
    player = own_player(source, policy, task, actions)
    if not _is_left_squashed(model.graph, actor.output, task.action_space):
        return player
    doubt = (
        f"{source} ends in a tanh, so its actions lie between -1 and 1, but {task.spec.id} takes {task.action_space}. "
        "They are not rescaled. If they were in training, as under SB3's SAC and TD3, export that step too."
    )
    return replace(player, warnings=(*player.warnings, doubt))


def _actor(model: ModelProto, task: Task, observation: Any, is_sampled: bool) -> OnnxActor:
    graph, space = model.graph, task.action_space
    names = [value.name for value in graph.output]
    inputs = match_inputs(inputs_of(graph), names, task.observation_space)
    state_names = [state.output for state in inputs.states]
    given = _trial(model, inputs, observation)
    output, reading = match_output({it: given[it] for it in names if it not in state_names}, space, is_sampled)
    check_repeatable(graph, [output, *state_names])

    behind = nodes_behind(graph, [output])
    hidden_scores = tuple(dict.fromkeys(node.input[0] for node in behind if node.op_type == "ArgMax"))
    for name in (name for name in hidden_scores if name not in names):
        graph.output.add().name = name
    last = last_operation(graph, output)
    if reading == "logits" and last and last.op_type == "Softmax":  # whatever its name says
        reading = "probabilities"
    if isinstance(space, spaces.Discrete) and last and last.op_type == "ArgMax":
        count = _trial(model, inputs, observation)[last.input[0]].size
        if count != space.n:
            raise InputError(
                f"its output {output!r} chooses among {count} actions, and the task has {space.n}. "
                "Run it on the task that it was trained on, with the same kwargs."
            )
    return OnnxActor(model.SerializeToString(deterministic=True), inputs, output, reading, hidden_scores, space)


def _trial(model: ModelProto, inputs: Inputs, observation: Any) -> dict[str, Any]:
    """Every output's value at the start of an episode. The shapes that a graph declares are often vague or wrong."""
    try:
        session = one_thread_session(model.SerializeToString())
    except Exception as error:  # ONNX Runtime's errors share no class.
        raise InputError(
            f"ONNX Runtime cannot load it ({str(error).strip()}). Export it again, with standard operators and an "
            "opset that the installed onnxruntime knows."
        ) from error
    try:
        first = inputs.values(observation, {})
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"the task's first observation does not fit its own observation space ({error!r}). Mend the environment."
        ) from error
    try:
        values = session.run(None, first)
    except Exception as error:
        fed = ", ".join(str(Port(name, array.shape, array.dtype)) for name, array in first.items())
        raise InputError(
            f"it failed on the task's first observation, given {fed}: {str(error).strip()}. Check that it was trained "
            "on this task, and export it with a batch of one observation."
        ) from error
    outputs = dict(zip((value.name for value in session.get_outputs()), values, strict=True))
    for state in inputs.states:
        new = np.asarray(outputs[state.output])
        if new.size != np.prod(state.shape) or new.dtype != state.dtype:
            raise InputError(
                f"its output {Port(state.output, new.shape, new.dtype)} cannot be fed back into its input "
                f"{Port(state.name, state.shape, state.dtype)}. Export the state with one fixed shape and type."
            )
    return outputs


def _is_left_squashed(graph: GraphProto, output: str, space: Space) -> bool:
    """Whether the output ends in a tanh, though the space's bounds are not -1 and 1."""
    last = last_operation(graph, output)
    if not (isinstance(space, spaces.Box) and space.is_bounded() and last and last.op_type == "Tanh"):
        return False
    return not (np.allclose(space.low, -1) and np.allclose(space.high, 1))
