"""Makes a classifier from example pictures: a small head on a frozen embedder, the base."""
