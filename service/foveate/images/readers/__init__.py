"""Each format has a reader here, which uses Pillow or a quicker library that agrees with it."""
