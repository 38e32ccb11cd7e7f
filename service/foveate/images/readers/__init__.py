"""One reader for each format in which Pillow needs help."""
