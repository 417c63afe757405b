"""An exported graph that acts, in ONNX Runtime.

It is run on one observation at a time. So an action cannot depend on the rest of a batch, even in its rounding, and it
does not matter whether the graph can really take a larger batch.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from pmt_ray.policies.actions import BadAction
from pmt_ray.policies.protocol import Memory, Rngs

# The output is the action itself, or scores to take the largest of, or scores of either kind to draw from.
Reading = Literal["action", "largest", "logits", "probabilities"]


def one_thread_session(model: bytes) -> Any:
    """An ONNX Runtime session that runs `model` on one CPU thread."""
    # Its official builds report to their makers from the moment they are imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # It would print each error as well as raise it.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class ObservationInput:
    """An input of the graph, and how an observation is laid out for it."""

    name: str
    key: str | None  # of its entry in a Dict observation
    shape: tuple[int, ...]
    dtype: np.dtype
    axes: tuple[int, ...] | None = None  # for an image whose channels must go to the other end
    one_hot_of: range | None = None

    def value(self, observation: Any) -> NDArray:
        part = observation if self.key is None else observation[self.key]
        if self.one_hot_of:
            part = np.equal(self.one_hot_of, part)
        elif self.axes:
            part = np.transpose(part, self.axes)
        return np.asarray(part, self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class StateInput:
    """An input that gets the last step's value of an output, and zeros at the start of an episode."""

    name: str
    output: str
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Inputs:
    observed: tuple[ObservationInput, ...]
    states: tuple[StateInput, ...]

    def values(self, observation: Any, memory: Mapping[str, NDArray]) -> dict[str, NDArray]:
        values = {it.name: it.value(observation) for it in self.observed}
        for state in self.states:
            values[state.name] = memory[state.name] if memory else np.zeros(state.shape, state.dtype)
        return values


@dataclass(frozen=True, eq=False)
class OnnxActor:
    model: bytes  # with all of its weights
    inputs: Inputs
    output: str
    reading: Reading
    hidden_scores: tuple[str, ...]  # outputs that the graph takes the largest of, which would hide a NaN
    action_space: Space
    exact_in_any_batch = True

    def act(self, observations: Sequence[Any], memories: Sequence[Memory], rngs: Rngs) -> list[Any]:
        return [self._act(*lane) for lane in zip(observations, memories, rngs, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the session, which each worker makes for itself.
        return OnnxActor, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _session(self) -> Any:
        return one_thread_session(self.model)

    @cached_property
    def _wanted(self) -> list[str]:
        return list(dict.fromkeys([self.output, *self.hidden_scores, *(it.output for it in self.inputs.states)]))

    def _act(self, observation: Any, memory: Memory, rng: np.random.Generator) -> Any:
        values = self._session.run(self._wanted, self.inputs.values(observation, memory))
        outputs = dict(zip(self._wanted, values, strict=True))
        for state in self.inputs.states:
            memory[state.name] = outputs[state.output].reshape(state.shape)
        for name in self.hidden_scores:
            if np.isnan(outputs[name]).any():
                raise BadAction
        given, space = outputs[self.output], self.action_space
        if isinstance(space, spaces.Box):  # `OwnPolicy` clips it, and stops at NaN.
            return given.reshape(space.shape)
        if np.isnan(given).any():
            raise BadAction
        if not isinstance(space, spaces.Discrete):
            return given.reshape(space.shape or ()).astype(space.dtype)
        return int(given.item()) if self.reading == "action" else int(space.start) + self._choice(given.ravel(), rng)

    def _choice(self, scores: NDArray, rng: np.random.Generator) -> int:
        if self.reading == "probabilities":
            with np.errstate(divide="ignore"):
                scores = np.log(scores)
        # The largest logit after Gumbel noise is a sample of the softmax.
        return int(np.argmax(scores if self.reading == "largest" else scores + rng.gumbel(size=len(scores))))
