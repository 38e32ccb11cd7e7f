"""A model that timm or transformers saved with its config: in a folder, or on huggingface.co."""

import json
from pathlib import Path

from foveate.errors import SetupError
from foveate.repository.catalogue import download
from foveate.repository.manifest import Source
from foveate.repository.sources.findings import Findings
from foveate.repository.sources.pytorch import Network

_ACTIVATIONS = {
    "single_label_classification": "softmax",
    "multi_label_classification": "sigmoid",
    "regression": "none",
}


def load_saved(place: Path | Source, found: Findings) -> Network:
    if isinstance(place, Source):
        location, scheme, path = place.repo, "hf-hub", download(place, "config.json")
    else:
        location, scheme, path = str(place), "local-dir", place / "config.json"
    config = json.loads(path.read_bytes())
    if found["task"] == "stylize":
        raise SetupError(f"{location} is not a model to stylize: a style is added as an ONNX file")
    if "model_type" not in config and config.keys() & {"pretrained_cfg", "architecture"}:
        from foveate.repository.sources import timm_models

        network = timm_models.load_saved(f"{scheme}:{location}", config, found)
    else:
        from foveate.repository.sources import transformers_models

        network = transformers_models.load_saved(location, config, found)
    if (problem := config.get("problem_type")) and found["task"] == "classify":
        found.infer(f"its problem_type is {problem}", activation=_ACTIVATIONS[problem])
    return network
