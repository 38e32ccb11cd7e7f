"""The subcommands of `foveate`."""
