"""Model folders, and the ways that a model gets into one."""
