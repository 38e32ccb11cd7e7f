"""Checks, decodes, resizes and encodes pictures on the CPU."""
