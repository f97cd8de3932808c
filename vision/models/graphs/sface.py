"""SFace in 8 bits from end to end, with channels last.

The network is 27 times (convolution, batch normalisation, PReLU), then a dense layer. A float PReLU would force the
runtime out of its fast layout each time, so it is written as max(x, slope * x), the product being a convolution.

A byte q stands for step * (q - 128). Every channel has a step of its own, which is folded into the weights on either
side, so the runtime sees scales of one. The steps need no sample faces: batch normalisation gave each channel a
known mean and deviation over the training set.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from doorward.vision.models.graphs.builder import Builder
from doorward.vision.models.graphs.published import Weights, attributes, read

Array = NDArray[Any]

ZERO = np.uint8(128)
ONE = np.float32(1)

# How many deviations from its mean a channel may go before it clips. Depthwise layers have the heavier tails, and
# the first two need fine steps to tell the shades of a dim face apart.
REACH_FIRST, REACH_POINTWISE, REACH_DEPTHWISE = 5, 7, 10

# Without VNNI, x86 adds pairs of products in 16 bits, which holds 2 * 255 * 64 at most. Depthwise kernels add in 32.
PAIRED_LIMIT, DEPTHWISE_LIMIT = 64, 127


@dataclass(frozen=True)
class Norm:
    """Batch normalisation as x * gain + shift, and the mean and deviation of its result."""

    gain: Array
    shift: Array
    mean: Array
    deviation: Array

    @classmethod
    def of(cls, node: onnx.NodeProto, weights: Weights) -> "Norm":
        gamma, beta, mean, variance = (weights[name] for name in node.input[1:])
        gain = gamma / np.sqrt(variance + attributes(node)["epsilon"])
        return cls(gain, beta - mean * gain, beta, abs(gain) * np.sqrt(variance))


def build(path: Path) -> bytes:
    """The input is (1, 112, 112, 4): BGR and a byte that is ignored, since the fast kernel takes channels in fours."""
    nodes, weights = read(path)
    graph = Builder(1, 112, 112, 4)
    result, steps = "image", np.full(4, 1 / 128, np.float32)
    starts = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    for layer, start in enumerate(starts):
        convolution, normalisation, prelu = nodes[start : start + 3]
        norm, shape = Norm.of(normalisation, weights), attributes(convolution)
        kernel, bias = weights[convolution.input[1]] * _by_filter(norm.gain), norm.shift
        if layer == 0:
            kernel, bias = _for_pixels(kernel, bias)
        depthwise = shape["group"] > 1
        kernel = kernel * (_by_filter(steps) if depthwise else steps[:, None, None])

        slopes = weights[prelu.input[1]].ravel()
        steps = _steps(norm, slopes, REACH_FIRST if layer < 2 else REACH_DEPTHWISE if depthwise else REACH_POINTWISE)
        linear = _convolve(graph, result, kernel / _by_filter(steps), bias / steps, **shape)
        sloped = _convolve(graph, linear, _by_filter(slopes), np.zeros_like(slopes), group=len(slopes))
        result = graph.add("Max", linear, sloped)
    return graph.finish(_dense(graph, result, steps, nodes[starts[-1] + 3 :], weights))


def _by_filter(values: Array) -> Array:
    return values[:, None, None, None]


def _for_pixels(kernel: Array, bias: Array) -> tuple[Array, Array]:
    """The published first layer takes RGB less 127.5; ours takes BGR and a spare byte, less 128."""
    return np.pad(kernel[:, ::-1], [(0, 0), (0, 1), (0, 0), (0, 0)]), bias + kernel.sum(axis=(1, 2, 3)) * 0.5 / 128


def _steps(norm: Norm, slopes: Array, reach: int) -> Array:
    """A slope over one makes PReLU a minimum. Storing that channel negated makes it a maximum again."""
    steps: Array = (abs(norm.mean) + reach * norm.deviation) / 127
    steps[slopes > 1] *= -1
    return steps


def _convolve(graph: Builder, source: str, kernel: Array, bias: Array, **shape: Any) -> str:
    filters = kernel.reshape(len(kernel), -1)
    scales = _scales(filters, DEPTHWISE_LIMIT if shape["group"] > 1 else PAIRED_LIMIT)
    rounded = _round_keeping_sums if kernel.shape[-1] > 1 else np.rint
    whole = rounded(filters / scales[:, None]).reshape(kernel.shape).astype(np.int8)
    inputs = (source, ONE, ZERO, whole, scales, np.int8(0), ONE, ZERO, np.rint(bias / scales).astype(np.int32))
    return graph.add("QLinearConv", *inputs, domain="com.microsoft", channels_last=1, **shape)


def _scales(filters: Array, limit: int) -> Array:
    largest = np.maximum(filters.max(axis=1), -filters.min(axis=1))
    scales: Array = (np.maximum(largest, 1e-4) / limit).astype(np.float32)
    return scales


def _round_keeping_sums(filters: Array) -> Array:
    """Round each row so that its sum is rounded too, by sending its closest calls the other way.

    An edge filter sums to nothing. Plain rounding would let brightness leak into it, and drown a dim face's edges.
    """
    whole = np.rint(filters)
    errors = filters - whole
    owed = np.rint(errors.sum(axis=1, keepdims=True))
    ranks = np.argsort(-errors * np.sign(owed), axis=1, kind="stable").argsort(axis=1)
    rounded: Array = whole + np.sign(owed) * (ranks < abs(owed))
    return rounded


def _dense(graph: Builder, source: str, steps: Array, nodes: list[onnx.NodeProto], weights: Weights) -> str:
    """The last layer, with the batch normalisation on either side of it folded in."""
    before, after = (Norm.of(node, weights) for node in nodes if node.op_type == "BatchNormalization")
    matrix, bias = (weights[name] for name in nodes[-2].input[1:])
    by_channel = matrix.reshape(len(bias), len(steps), -1)
    bias = (bias + by_channel.sum(axis=2) @ before.shift) * after.gain + after.shift

    by_channel *= (steps * before.gain)[:, None]  # in place: it is 25 MB
    scales = _scales(matrix, PAIRED_LIMIT)
    matrix /= scales[:, None]
    whole = np.rint(by_channel, out=by_channel).astype(np.int8).transpose(2, 1, 0).reshape(-1, len(bias))

    product = graph.add("MatMulInteger", graph.add("Reshape", source, [1, -1]), whole, ZERO)
    real = graph.add("Mul", graph.add("Cast", product, to=onnx.TensorProto.FLOAT), scales * after.gain)
    return graph.add("Add", real, bias)
