"""Models of the timm library."""

import math
import re
from typing import Any

import timm

from foveate.errors import SetupError
from foveate.importing.sources import configs
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.processors import triple
from foveate.importing.sources.pytorch import Network

_TRAINED_ON_IMAGENET = re.compile(r"in\d+k")


def load_saved(location: str, config: dict[str, Any], found: Findings) -> Network:
    """`location` is as timm names it: hf-hub:ORG/NAME or local-dir:PATH."""
    return adopt(timm.create_model(location, pretrained=True, exportable=True), config, found)


def adopt(module: Any, config: dict[str, Any], found: Findings) -> Network:
    """Reads the task, labels and preprocessing of a module whose weights are loaded already."""
    deduce_task(module, found)
    if found["task"] == "classify":
        configs.read_classifier(config, found)
        tag = module.pretrained_cfg.get("tag") or ""
        if names := config.get("label_names"):
            found.offer_labels(Origin.STATED, "from config.json", names)
        elif _TRAINED_ON_IMAGENET.search(tag) and (names := imagenet_labels(module.num_classes)):
            found.offer_labels(Origin.IMPLIED, f"ImageNet's, since its tag is {tag}", names)
        if names and module.num_classes > 1:  # a tagger keeps its names in a table of its own
            found.learn(Origin.IMPLIED, "as timm scores this model", activation="softmax")
    data = timm.data.resolve_model_data_config(module)
    test = timm.data.resolve_model_data_config(module, use_test_size=True)
    if test["input_size"] != data["input_size"] and not found.flag("size"):
        side = test["input_size"][1]
        found.remarks.append(
            "This is the size that it was trained at. timm's validate.py takes the config's test "
            f"size, which is --size {side} --resize {math.floor(side / test['crop_pct'])}"
        )
    return describe(module, data, found, "from timm's pretrained_cfg")


def deduce_task(module: Any, found: Findings) -> None:
    if module.num_classes:
        found.learn(Origin.IMPLIED, "the model has a classifier", task="classify")
    else:
        found.learn(Origin.IMPLIED, "the model has no classifier", task="embed")
    if found["task"] == "embed":
        module.reset_classifier(0)
        found.remarks.append("The embedding is the pooled features that a classifier would get")
    elif not module.num_classes:
        raise SetupError("The model has no classifier: pass --task embed")


def describe(module: Any, data: dict[str, Any], found: Findings, reason: str) -> Network:
    """Takes the preprocessing from `data`, which is timm's data config."""
    planes, height, width = data["input_size"]
    sides = (math.floor(width / data["crop_pct"]), math.floor(height / data["crop_pct"]))
    crops, pads = data["crop_mode"] not in ("squash", "border"), data["crop_mode"] == "border"
    mean = triple(data["mean"])
    found.offer_input(
        Origin.STATED,
        reason,
        size=(width, height),
        resize=sides[0] if crops and width == height else sides,
        keep_ratio=crops,
        crop_offset="round",  # as torchvision does
        pad=[round(255 * value) for value in mean] if pads else None,
        pad_offset="floor",
        filter=data["interpolation"],
        channels="grey" if planes == 1 else "rgb",
        white=1,
        mean=mean,
        std=triple(data["std"]),
    )
    return Network(module, transform=timm.data.create_transform(**data))


def imagenet_labels(count: int) -> list[str] | None:
    """Gives the labels of the part of ImageNet that has so many classes, if there is one."""
    subset = timm.data.infer_imagenet_subset({"num_classes": count})
    return list(timm.data.ImageNetInfo(subset).label_descriptions()) if subset else None
