"""Builds and rewrites the ONNX graph of a model that is being brought in."""
