"""Runs a model inside the caller's program. Like the worker, it is a shell around the core."""
