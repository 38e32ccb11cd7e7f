"""The Open Inference Protocol (KServe v2) over REST, with three of Triton's extensions."""
