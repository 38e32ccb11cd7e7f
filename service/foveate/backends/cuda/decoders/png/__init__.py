"""Our own PNG decoder, on the CUDA cores. See docs/contributors/decoders.md."""
