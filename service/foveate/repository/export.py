"""Exports a timm or transformers classifier from huggingface.co, with its preprocessing."""

import onnx

from foveate.images.geometry import Size
from foveate.repository.manifest import Manifest, Source
from foveate.repository.sources.findings import Choices, Findings
from foveate.repository.sources.processors import processor_input as processor_input
from foveate.repository.sources.pytorch import explaining
from foveate.repository.sources.saved import load_saved


def export(repo: str, size: Size | None) -> tuple[Manifest, onnx.ModelProto, list[str]]:
    """The parts of a model, neither checked nor stored. `importing.add` does both."""
    source = Source(repo=repo)
    found = Findings(Choices(task="classify", input={"size": size} if size else {}))
    with explaining(repo, found):
        graph = load_saved(source, found).export(found)
    return found.manifest(source=source), graph, found["labels"] or []
