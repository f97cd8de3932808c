"""YuNet for a BGR image of any multiple of 32, with its twelve outputs as one table.

It stays in float, which is faster than 8 bits for so narrow a network. Each stride has four heads, with 1, 1, 4 and
10 channels; side by side they are one head of 16, which fills the runtime's vectors and saves 18 convolutions.
"""

from pathlib import Path

import numpy as np
import onnx

from doorward.vision.models.graphs.builder import Builder
from doorward.vision.models.graphs.published import Weights, attributes, read

HEADS = ("cls", "obj", "bbox", "kps")
CHANNELS = 16
STRIDES = 3


def build(path: Path) -> bytes:
    """The output has a row for each cell of strides 8, 16 and 32: two logits, the box, and five landmarks."""
    nodes, weights = read(path)
    graph = Builder(1, "rows", "columns", 3)
    planes = graph.add("Transpose", "image", perm=[0, 3, 1, 2])
    values = weights | {"input": graph.add("Cast", planes, to=onnx.TensorProto.FLOAT)}
    for node in nodes:
        if node.op_type == "Conv" and node.input[1].startswith("bbox_head"):
            break
        values[node.output[0]] = graph.add(node.op_type, *(values[name] for name in node.input), **attributes(node))

    tables = []
    for level in range(STRIDES):
        mixers, filters = (_convolutions(nodes, level, step) for step in ("conv1", "conv2"))
        mixed = graph.add("Conv", values[mixers[0].input[0]], *_side_by_side(mixers, weights))
        head = graph.add("Conv", mixed, *_side_by_side(filters, weights), group=CHANNELS, pads=[1] * 4)
        tables.append(graph.add("Reshape", graph.add("Transpose", head, perm=[0, 2, 3, 1]), [-1, CHANNELS]))
    return graph.finish(graph.add("Concat", *tables, axis=0))


def _convolutions(nodes: list[onnx.NodeProto], level: int, step: str) -> list[onnx.NodeProto]:
    by_bias = {node.input[2]: node for node in nodes if node.op_type == "Conv"}
    return [by_bias[f"bbox_head.multi_level_{head}.{level}.{step}.bias"] for head in HEADS]


def _side_by_side(convolutions: list[onnx.NodeProto], weights: Weights) -> list[np.ndarray]:
    """The kernel and the bias of one convolution that does the work of them all."""
    return [np.concatenate([weights[node.input[part]] for node in convolutions]) for part in (1, 2)]
