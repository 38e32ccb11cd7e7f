"""The two ways to run a style net: our own kernels layer by layer, or one TensorRT engine."""
