"""Recognizes Triton's folders, which hold MODEL/config.pbtxt and MODEL/VERSION/model.onnx."""

import shlex
from pathlib import Path

from foveate.repository.versions import GRAPH, MANIFEST
from foveate.system.folders import entries


def advise(folder: Path) -> str | None:
    """Says how to add a model from Triton's folder for it, or from a repository of such folders."""
    for model in (folder, *(folder / name for name in entries(folder))):
        numbers = sorted(filter(str.isdecimal, entries(model)), key=int)
        versions = [model / each for each in numbers if MANIFEST not in entries(model / each)]
        if graphs := [each / GRAPH for each in versions if GRAPH in entries(each)]:
            words = shlex.join([str(graphs[-1]), "--name", model.absolute().name])
            return f"{_said(folder)} Add each model's ONNX file, as in `foveate add {words}`"
    if any(folder.glob("config.pbtxt")) or any(folder.glob("*/config.pbtxt")):
        return f"{_said(folder)} Add the ONNX or PyTorch file that each model was made from"
    return None


def _said(folder: Path) -> str:
    return f"{folder} is laid out for Triton, whose config does not say how pictures are prepared."
