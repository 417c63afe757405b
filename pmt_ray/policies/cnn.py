"""SB3's NatureCNN, from a batch of images to their features: ONNX Runtime on a CPU, and torch on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmt_ray.hashing import digest
from pmt_ray.policies.onnx_actor import one_thread_session

_STRIDES = (4, 2, 1)
Forward = Callable[[NDArray[np.uint8]], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class NatureCnn:
    # Three convolutions and a linear layer, in torch's layout. The first takes bytes, so it is scaled by 1/255.
    weights: list[NDArray[np.float32]]
    biases: list[NDArray[np.float32]]
    shape: tuple[int, ...]  # of one image, channels first
    device: str

    @property
    def fingerprint(self) -> str:
        return digest(self.weights, self.biases, self.device)

    def __call__(self, observations: Sequence[Any]) -> NDArray[np.float32]:
        images = np.asarray(observations)
        return self._forward(images if images.shape[1:] == self.shape else images.transpose(0, 3, 1, 2))

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the session, which each worker makes for itself.
        return NatureCnn, (self.weights, self.biases, self.shape, self.device)

    @cached_property
    def _forward(self) -> Forward:
        return onnx_forward(self) if self.device == "cpu" else torch_forward(self)


def onnx_forward(cnn: NatureCnn) -> Forward:
    """The network as a function, which runs in ONNX Runtime on one thread."""
    from onnx import TensorProto, helper, numpy_helper

    layers: list[tuple[str, list[str], dict[str, Any]]] = [("Cast", [], {"to": TensorProto.FLOAT})]
    for index, stride in enumerate(_STRIDES):
        layers += [("Conv", [f"weight{index}", f"bias{index}"], {"strides": [stride, stride]}), ("Relu", [], {})]
    layers += [("Flatten", [], {}), ("Gemm", ["weight3", "bias3"], {"transB": 1}), ("Relu", [], {})]
    graph = helper.make_graph(
        [helper.make_node(op, [f"x{at}", *held], [f"x{at + 1}"], **how) for at, (op, held, how) in enumerate(layers)],
        "NatureCNN",
        [helper.make_tensor_value_info("x0", TensorProto.UINT8, ["batch", *cnn.shape])],
        [helper.make_tensor_value_info(f"x{len(layers)}", TensorProto.FLOAT, ["batch", len(cnn.biases[-1])])],
        [
            numpy_helper.from_array(array, f"{kind}{index}")
            for kind, arrays in (("weight", cnn.weights), ("bias", cnn.biases))
            for index, array in enumerate(arrays)
        ],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = one_thread_session(model.SerializeToString())
    return lambda images: session.run(None, {"x0": images})[0]


def torch_forward(cnn: NatureCnn) -> Forward:
    """The network as a function, which runs on the GPU that Ray gave this worker. A driver with none uses its CPU."""
    import torch
    from torch.nn import functional

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # It would round to 10 bits.
    weights, biases = ([torch.tensor(array, device=device) for array in kind] for kind in (cnn.weights, cnn.biases))

    @torch.inference_mode()
    def forward(images: NDArray[np.uint8]) -> NDArray[np.float32]:
        values = torch.tensor(images, device=device).contiguous(memory_format=torch.channels_last).float()
        for weight, bias, stride in zip(weights, biases, _STRIDES, strict=False):
            values = functional.conv2d(values, weight, bias, stride).relu_()
        return functional.linear(values.flatten(1), weights[-1], biases[-1]).relu_().cpu().numpy()

    return forward
