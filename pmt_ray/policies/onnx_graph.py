"""Reading an ONNX file, and finding which of its operators lead to an output."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnx.inliner import inline_local_functions

from pmt_ray.errors import InputError, suggest

_RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli")
_KEEPING_VALUES = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


@dataclass(frozen=True)
class Port:
    """An input or an output. In its shape, an axis of any length is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: np.dtype

    def __str__(self) -> str:
        lengths = ", ".join("any" if length is None else str(length) for length in self.shape)
        return f"{self.name!r} ({self.dtype}, shape [{lengths}])"


def read_model(path: Path) -> ModelProto:
    """The model, with the weights from any data files beside it, so that it can travel to a worker alone."""
    if not path.is_file():
        beside = sorted(file.name for file in (path if path.is_dir() else path.parent).glob("*.onnx"))
        fault = f"{path} is a folder, not an ONNX file." if path.is_dir() else f"There is no file {path}."
        raise InputError(f"{fault} {suggest(path.name, beside) if beside else 'Give the path of the exported model.'}")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # protobuf's errors say nothing of use.
        model = ModelProto()
    if not (model.graph.output and model.opset_import):
        raise InputError(f"{path} {_what_else(content)}")
    try:
        onnx.load_external_data_for_model(model, str(path.resolve().parent))
    except Exception as error:  # Its kind depends on the version of onnx.
        raise InputError(
            f"{path} keeps its weights in another file, which cannot be read ({error}). Put the whole data file that "
            "was exported with it in the same folder, under its first name, and not as a link."
        ) from error
    return inline_local_functions(model) if model.functions else model


def inputs_of(graph: GraphProto) -> list[Port]:
    """The inputs that must be fed. Some exporters list the weights as inputs too, and those are left out."""
    weights = {tensor.name for tensor in graph.initializer}
    ports = []
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        if not tensor.elem_type or not tensor.HasField("shape"):
            raise InputError(f"its input {value.name!r} is not a tensor with a shape. Export it with an example input.")
        shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
        ports.append(Port(value.name, shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type)))
    return ports


def nodes_behind(graph: GraphProto, outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes that these outputs depend on. A branch or a loop counts as one."""
    needed, found = set(outputs), []
    makers = {name: node for node in graph.node for name in node.output if name}
    waiting = sorted(needed)
    for name in waiting:  # It grows as it is read.
        if node := makers.get(name):
            found.append(node)
            used = {it for inner in _with_inner(node) for it in inner.input} - needed
            needed |= used
            waiting += sorted(used)
    return found


def last_operation(graph: GraphProto, output: str) -> NodeProto | None:
    """The node that gives an output its values, before any that only change their shape or type."""
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(output)
    while node and node.op_type in _KEEPING_VALUES:
        node = makers.get(node.input[0])
    return node


def check_repeatable(graph: GraphProto, outputs: Iterable[str]) -> None:
    """Refuse a graph whose outputs depend on a random operator, or on one that is in training mode.

    ONNX Runtime seeds a random operator once for a session, so its noise cannot follow a visit's seed.
    """
    for node in (inner for outer in nodes_behind(graph, outputs) for inner in _with_inner(outer)):
        if node.op_type in _RANDOM:
            raise InputError(
                f"it draws random numbers of its own, in a {node.op_type} operator, and those cannot follow the "
                "study's seed. Export the mean or the greedy action, as with deterministic=True. To sample discrete "
                "actions, export the logits and set actions: sampled. To sample others, use python:MODULE:FACTORY."
            )
        if _is_in_training(graph, node):
            raise InputError(f"its {node.op_type} is in training mode. Call eval() on the module, and export it again.")


def _is_in_training(graph: GraphProto, node: NodeProto) -> bool:
    if node.op_type == "BatchNormalization":
        return any(it.name == "training_mode" and it.i for it in node.attribute)
    if node.op_type != "Dropout" or len(node.input) < 3 or not node.input[2]:
        return False
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {it.output[0]: it.attribute[0].t for it in graph.node if it.op_type == "Constant"}
    return node.input[2] not in constants or bool(numpy_helper.to_array(constants[node.input[2]]))


def _with_inner(node: NodeProto) -> Iterator[NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _with_inner(inner)


def _what_else(content: bytes) -> str:
    """The end of a sentence that says what a file is, given that it is not an ONNX model."""
    if not content:
        return "is empty. Export the policy again."
    if content.startswith(b"PK"):
        return "is a zip, as SB3 and torch.save write, and not ONNX. Export it to ONNX, or use sb3:PATH for an SB3 zip."
    if content.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, and not the model itself. Fetch that with git lfs pull."
    return "is not an ONNX model, or was cut short. Export or copy it again."
