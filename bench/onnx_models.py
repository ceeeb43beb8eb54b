"""ResNet-50 and all-MiniLM-L6-v2 as ONNX graphs with random weights, spelled as PyTorch exports them."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

OPSET, IR_VERSION = 14, 8


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, shape: tuple[int, ...], deviation: float, mean: float = 0) -> str:
        return self.constant(mean + deviation * self.random.standard_normal(shape, np.float32))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def model(self, inputs: list[onnx.ValueInfoProto], output: str) -> bytes:
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "model", inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", OPSET)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
        )


def resnet50() -> bytes:
    """With its batch norms folded into the convolutions."""
    g = Graph()

    def convolve(x: str, channels: int, outputs: int, side: int, stride: int = 1) -> str:
        weight = g.weight((outputs, channels, side, side), (channels * side * side) ** -0.5)
        window = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [stride] * 2}
        return g.op("Conv", x, weight, g.weight((outputs,), 0.1), **window)

    x, channels = g.op("Relu", convolve("pixels", 3, 64, 7, 2)), 64
    x = g.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for width, blocks in {64: 3, 128: 4, 256: 6, 512: 3}.items():
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = g.op("Relu", convolve(x, channels, width, 1))
            y = convolve(g.op("Relu", convolve(y, width, width, 3, stride)), width, 4 * width, 1)
            x = g.op("Relu", g.op("Add", y, x if block else convolve(x, channels, 4 * width, 1, stride)))
            channels = 4 * width
    x = g.op("Flatten", g.op("GlobalAveragePool", x))
    x = g.op("Gemm", x, g.weight((1000, channels), channels**-0.5), g.weight((1000,), 0.1), transB=1)
    return g.model([helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", 3, 224, 224])], x)


def minilm() -> bytes:
    """With attention, layer norm and GELU spelled out, as in the published file."""
    g = Graph()
    width, heads, layers, vocabulary = 384, 12, 6, 30522

    def integers(*values: int) -> str:
        return g.constant(values, np.int64)

    def linear(x: str, inputs: int = width, outputs: int = width) -> str:
        product = g.op("MatMul", x, g.weight((inputs, outputs), inputs**-0.5))
        return g.op("Add", g.weight((outputs,), 0.1), product)

    def norm(x: str) -> str:
        x = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
        variance = g.op("ReduceMean", g.op("Pow", x, g.constant(2)), axes=[-1])
        x = g.op("Div", x, g.op("Sqrt", g.op("Add", variance, g.constant(1e-12))))
        return g.op("Add", g.op("Mul", x, g.weight((width,), 0.1, 1)), g.weight((width,), 0.1))

    def reshape(x: str, *last: int) -> str:
        leading = g.op("Slice", g.op("Shape", x), integers(0), integers(2))
        return g.op("Reshape", x, g.op("Concat", leading, integers(*last), axis=0))

    def by_heads(x: str, order: list[int]) -> str:
        return g.op("Transpose", reshape(linear(x), heads, width // heads), perm=order)

    mask = g.op("Cast", g.op("Unsqueeze", "mask", integers(1, 2)), to=TensorProto.FLOAT)
    mask = g.op("Mul", g.op("Sub", g.constant(1), mask), g.constant(np.finfo(np.float32).min))
    length = g.op("Slice", g.op("Shape", "tokens"), integers(1), integers(2))
    places = g.op("Slice", g.constant([range(512)], np.int64), integers(0), length, integers(1))
    x = g.op("Gather", g.weight((vocabulary, width), 1), "tokens")
    x = g.op("Add", x, g.op("Gather", g.weight((2, width), 1), "segments"))
    x = norm(g.op("Add", x, g.op("Gather", g.weight((512, width), 1), places)))
    for _ in range(layers):
        scores = g.op("MatMul", by_heads(x, [0, 2, 1, 3]), by_heads(x, [0, 2, 3, 1]))
        scores = g.op("Add", g.op("Div", scores, g.constant((width // heads) ** 0.5)), mask)
        y = g.op("MatMul", g.op("Softmax", scores, axis=-1), by_heads(x, [0, 2, 1, 3]))
        x = norm(g.op("Add", linear(reshape(g.op("Transpose", y, perm=[0, 2, 1, 3]), width)), x))
        y = linear(x, width, 4 * width)
        y = g.op("Mul", y, g.op("Add", g.op("Erf", g.op("Div", y, g.constant(2**0.5))), g.constant(1)))
        x = norm(g.op("Add", linear(g.op("Mul", y, g.constant(0.5)), 4 * width, width), x))
    names = ("tokens", "mask", "segments")
    return g.model(
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"]) for name in names], x
    )
