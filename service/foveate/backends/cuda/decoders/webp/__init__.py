"""Our own decoder for lossy WebP, on the CUDA cores. See docs/contributors/decoders.md."""
