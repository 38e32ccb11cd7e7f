"""The models folder: its manifests, versions and records, and the graphs that it holds."""
