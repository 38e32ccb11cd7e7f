"""What the JSON files of transformers say: config.json and preprocessor_config.json."""

import json
from pathlib import Path
from typing import Any

from foveate.errors import SetupError, one_line
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.kinds import SERVED
from foveate.importing.sources.processors import processor_input

_ACTIVATIONS = {
    "single_label_classification": "softmax",
    "multi_label_classification": "sigmoid",
    "regression": "none",
}
_UNSERVED = {
    "ObjectDetection": "a detector",
    "Segmentation": "a segmenter",
    "DepthEstimation": "a depth model",
    "SuperResolution": "an upscaler",
    "VideoClassification": "a classifier of videos",
    "VisionEncoderDecoder": "a model that writes text",
    "ConditionalGeneration": "a model that writes text",
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SetupError(f"Can't read {path}: {one_line(error)}") from None
    if not isinstance(table, dict):
        raise SetupError(f"{path} holds no JSON object")
    return table


def architecture_of(config: dict[str, Any]) -> str:
    return str((config.get("architectures") or [""])[0])


def refuse_unserved(config: dict[str, Any]) -> None:
    name = architecture_of(config)
    for mark, kind in _UNSERVED.items():
        if mark in name:
            raise SetupError(f"{name} is {kind}. {SERVED}")


def read_classifier(config: dict[str, Any], found: Findings) -> None:
    """Learns a classifier's labels, and its activation as far as transformers knows that."""
    if found["task"] == "embed" or found.heads:
        return
    if names := config.get("id2label"):
        unnamed = all(name == f"LABEL_{index}" for index, name in names.items())
        found.offer_labels(Origin.IMPLIED if unnamed else Origin.STATED, "from config.json", names)
    count = len(names or found["labels"] or ())
    if (problem := config.get("problem_type")) in _ACTIVATIONS:
        found.state(f"its problem_type is {problem}", activation=_ACTIVATIONS[problem])
    elif "ImageClassification" in architecture_of(config) and count > 1:
        found.learn(Origin.IMPLIED, "as transformers scores this model", activation="softmax")


def read_beside(graph: Path, found: Findings) -> None:
    """Reads transformers' two JSON files, which lie beside the graph or above its `onnx` folder."""
    folder = graph.absolute().parent
    if folder.name == "onnx" and not (folder / "config.json").is_file():
        folder = folder.parent
    config = read_json(file) if (file := folder / "config.json").is_file() else {}
    # timm's config.json is for its weights. The ONNX files beside one often take other levels.
    if "pretrained_cfg" in config:
        return
    if config.keys() & {"model_type", "architectures"}:
        if not (found.flag("output") or found.heads):
            refuse_unserved(config)
        read_classifier(config, found)
        if config.get("num_channels") == 1:
            found.state("from config.json", channels="grey")
    if (file := folder / "preprocessor_config.json").is_file():
        found.offer_input(Origin.STATED, f"from {file.name}", **processor_input(read_json(file)))
