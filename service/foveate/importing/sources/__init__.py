"""Where a model can come from. Each source finds out what it can, and says how it knows."""
