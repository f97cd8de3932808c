"""Turns the published models into graphs that run fast. This needs onnx, so the service leaves it to a child."""
