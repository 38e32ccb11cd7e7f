"""Our own JPEG decoders, on the CUDA cores. See docs/contributors/decoders.md."""
