"""The HEIC decoder, on NVDEC. See docs/contributors/decoders.md."""
