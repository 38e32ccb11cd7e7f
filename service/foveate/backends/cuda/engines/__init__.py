"""Building, caching and running graphs on TensorRT."""
