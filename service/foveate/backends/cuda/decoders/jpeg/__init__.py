"""Our own JPEG decoders, on the CUDA cores. See docs/contributors/jpeg-decoder.md."""
