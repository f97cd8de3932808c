"""Bytes times bytes, for which numpy has no fast routine."""

import base64
from functools import cache
from typing import Any

SOURCE = """
    <ir_version: 8, opset_import: ["" : 13]>
    product (uint8[1, D] row, int8[D, N] looks, int32[N] lift) => (int32[1, N] scores, int32 top) {
        lifted = MatMulInteger(row, looks)
        scores = Sub(lifted, lift)
        top = ReduceMax<keepdims = 0>(scores)
    }
"""
# What onnx.parser makes of SOURCE, as a test checks. Importing onnx would slow and swell every start.
PARSED = base64.b64decode(
    "CAg67gEKJQoDcm93CgVsb29rcxIGbGlmdGVkIg1NYXRNdWxJbnRlZ2VyOgAKHQoGbGlmdGVkCgRsaWZ0EgZzY29yZXMiA1N1YjoACisKBnNjb3Jl"
    "cxIDdG9wIglSZWR1Y2VNYXgqDwoIa2VlcGRpbXMYAKABAjoAEgdwcm9kdWN0WhYKA3JvdxIPCg0IAhIJCgIIAQoDEgFEWhkKBWxvb2tzEhAKDggD"
    "EgoKAxIBRAoDEgFOWhMKBGxpZnQSCwoJCAYSBQoDEgFOYhkKBnNjb3JlcxIPCg0IBhIJCgIIAQoDEgFOYg0KA3RvcBIGCgQIBhIAQgQKABAN"
)


@cache
def session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(PARSED, options)
