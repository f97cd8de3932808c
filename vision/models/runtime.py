"""Runs a prepared graph with onnxruntime, on the caller's thread alone."""

import os

import numpy as np
from numpy.typing import NDArray

# Read when the library loads. Otherwise it keeps a device id and a log of its use, to send to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Network:
    """Several threads may call it at once."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would hold a second copy of the working memory
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._outputs = [self._session.get_outputs()[0].name]

    def __call__(self, image: NDArray[np.generic]) -> NDArray[np.float32]:
        output: NDArray[np.float32] = self._session.run(self._outputs, {"image": image[None]})[0]
        return output
