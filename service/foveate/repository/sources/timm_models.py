"""Models of the timm library."""

import math
from typing import Any

import timm

from foveate.errors import SetupError
from foveate.repository.labels import labels_from_json
from foveate.repository.sources.findings import Findings
from foveate.repository.sources.pytorch import Network


def load_saved(location: str, config: dict[str, Any], found: Findings) -> Network:
    """`location` is as timm names it: hf-hub:ORG/NAME or local-dir:PATH."""
    return adopt(timm.create_model(location, pretrained=True, exportable=True), config, found)


def adopt(module: Any, config: dict[str, Any], found: Findings) -> Network:
    """For a module whose weights are loaded already."""
    names = config.get("label_names") or config.get("id2label")
    if names and module.num_classes and found["task"] != "embed" and not found["labels"]:
        found.infer("from config.json", labels=labels_from_json(names))
    data = timm.data.resolve_model_data_config(module)
    return describe(module, data, found, "from timm's pretrained_cfg")


def describe(module: Any, data: dict[str, Any], found: Findings, reason: str) -> Network:
    """`data` is timm's data config."""
    if not found["task"]:
        has = "has a" if module.num_classes else "has no"
        found.infer(
            f"the model {has} classifier", task="classify" if module.num_classes else "embed"
        )
    if found["task"] == "embed":
        module.reset_classifier(0)
        found.remarks.append("The embedding is the pooled features that a classifier would get")
    elif not module.num_classes:
        raise SetupError("The model has no classifier: pass --task embed")
    else:
        assume_imagenet(module, found)
    if data["crop_mode"] == "border" and not found["resize"]:
        raise SetupError(
            "timm pads this model's pictures (crop_mode border), which foveate can't do. "
            "Pass --resize to crop or stretch them instead"
        )
    _, height, width = data["input_size"]
    sides = (math.floor(width / data["crop_pct"]), math.floor(height / data["crop_pct"]))
    keeps_ratio = data["crop_mode"] != "squash" and not found["resize"]
    found.infer(
        reason,
        size=(width, height),
        resize=sides[0] if keeps_ratio and width == height else sides,
        keep_ratio=(keeps_ratio and width != height) or None,
        crop_offset="round",  # as torchvision does
        filter=data["interpolation"],
        mean=data["mean"],
        std=data["std"],
    )
    return Network(module, transform=timm.data.create_transform(**data))


def assume_imagenet(module: Any, found: Findings) -> None:
    subset = timm.data.infer_imagenet_subset({"num_classes": module.num_classes})
    if subset and not found["labels"]:
        names = timm.data.ImageNetInfo(subset).label_descriptions()
        found.infer(f"assumed, since {subset} has as many; see --labels", labels=names)
