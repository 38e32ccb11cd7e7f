"""The process that owns a device: it batches jobs and runs them."""
