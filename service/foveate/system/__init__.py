"""Gives every process what it needs from Linux: children, memory, cores, ports and locks."""
