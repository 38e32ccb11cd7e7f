"""Starts a service and keeps it alive, as a command or inside another program."""
