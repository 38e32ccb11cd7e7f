"""Pillow, OpenCV and ONNX Runtime."""
