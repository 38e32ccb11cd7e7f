"""nvJPEG, our kernels and TensorRT."""
