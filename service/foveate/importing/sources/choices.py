"""What the user says about a model that is being added."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from foveate.images.records import Pixels
from foveate.repository.manifest import Precision
from foveate.tasks import TaskName
from foveate.tasks.classify import Activation

Fit = Literal["crop", "stretch", "pad"]
Examples = Callable[[Sequence[str]], Iterator[tuple[Pixels, str]]]
"""It takes a model's labels, and gives each upright picture of those classes with its label."""


@dataclass(frozen=True)
class Choices:
    task: TaskName | None = None
    labels: Path | None = None
    precision: Precision | None = None
    input: dict[str, Any] = field(default_factory=dict)
    """Keys of the manifest's input table."""
    fit: Fit | None = None
    activations: dict[str, Activation] = field(default_factory=dict)
    """Each output's activation, by its name. One with no name is for every classifier."""
    output: str | None = None
    heads: dict[str, Path | None] = field(default_factory=dict)
    """Each output's labels file, or None for an embedding."""
    output_range: tuple[float, float] | None = None
    arch: str | None = None
    prompt: str | None = None
    trust_code: bool = False
    assume: str | None = None
    examples: Examples | None = None
