"""Builds an ONNX graph as a run of calls, each of which returns the name of its result."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]


class Builder:
    """A graph from one uint8 input, named "image", to one float output."""

    def __init__(self, *image_shape: int | str) -> None:
        image = helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, image_shape)
        self._model = helper.make_model(helper.make_graph([], "face", [image], []), ir_version=8, opset_imports=OPSETS)
        self._graph = self._model.graph

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are earlier results, or else constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def finish(self, output: str) -> bytes:
        self._graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
        return bytes(self._model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
