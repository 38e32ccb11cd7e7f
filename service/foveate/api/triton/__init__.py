"""The Open Inference Protocol (KServe v2) with three of Triton's extensions, and its REST form."""
