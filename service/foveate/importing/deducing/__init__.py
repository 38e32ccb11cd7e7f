"""Deduces what a source leaves open: from its graph, the version in use, examples, or the user."""
