"""Shared memory and messages between the front ends and the workers."""
