"""Our own JPEG decoder, on the CUDA cores. docs/jpeg-decoder.md says how it works."""
