"""The choices that a model is taught with."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """What the user chose. A new version inherits it."""

    base: str = "dinov2-small"
    head: str | None = None
    """Which output of the base to learn on, if it has several."""
    keep: float | None = 0.95
    """The share of held-out examples that must not get "none of these". None leaves that out."""
