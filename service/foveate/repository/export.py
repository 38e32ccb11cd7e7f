"""Exports a timm or transformers classifier from huggingface.co, with its preprocessing."""

import json
import logging
import math
import warnings
from typing import Any

import onnx
import torch

from foveate.errors import SetupError, one_line
from foveate.images.geometry import Size
from foveate.repository.catalogue import download
from foveate.repository.labels import labels_from_json
from foveate.repository.manifest import Manifest, Source

_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


def export(repo: str, size: Size | None) -> tuple[Manifest, onnx.ModelProto, list[str]]:
    source = Source(repo=repo)
    config = json.loads(download(source, "config.json").read_bytes())
    load = _load_timm if "pretrained_cfg" in config else _load_transformers
    try:
        module, spec, labels = load(repo, config)
        manifest = Manifest.model_validate(
            {"format": 1, "task": "classify", "input": spec, "source": source}
        )
        return manifest, _to_onnx(module, size or spec["size"]), labels
    except (SetupError, ImportError):
        raise
    except Exception as error:  # three libraries and the hub's client, each with its own errors
        raise SetupError(f"Can't export {repo} as a classifier: {one_line(error)[:400]}") from None


def _load_timm(repo: str, config: dict[str, Any]) -> tuple[Any, dict[str, Any], list[str]]:
    import timm

    module = timm.create_model(f"hf-hub:{repo}", pretrained=True, exportable=True)
    data = timm.data.resolve_model_data_config(module)
    if data["crop_mode"] == "border":
        raise SetupError(f"{repo} pads its pictures (crop_mode border), which foveate can't do")
    _, height, width = data["input_size"]
    resize = (math.floor(width / data["crop_pct"]), math.floor(height / data["crop_pct"]))
    spec = {
        "size": (width, height),
        "resize": resize if data["crop_mode"] == "squash" else max(resize),
        "crop_offset": "round",  # as torchvision does
        "filter": data["interpolation"],
        "mean": data["mean"],
        "std": data["std"],
    }
    if names := config.get("label_names"):
        return module, spec, labels_from_json(names)
    subset = timm.data.infer_imagenet_subset(module)
    imagenet = subset and timm.data.ImageNetInfo(subset)
    classes = range(module.num_classes) if imagenet else []
    return module, spec, [imagenet.index_to_description(index) for index in classes]


def _load_transformers(repo: str, config: dict[str, Any]) -> tuple[Any, dict[str, Any], list[str]]:
    import transformers

    module, report = transformers.AutoModelForImageClassification.from_pretrained(
        repo, output_loading_info=True, attn_implementation="eager", dtype=torch.float32
    )
    if report["missing_keys"]:  # it would fill them at random
        raise SetupError(
            f"{repo} is not a trained classifier: it lacks {min(report['missing_keys'])}"
        )
    processor = transformers.AutoImageProcessor.from_pretrained(repo).to_dict()
    return module, processor_input(processor), labels_from_json(module.config.id2label)


def processor_input(processor: dict[str, Any]) -> dict[str, Any]:
    """A manifest's input table, from the settings of a transformers image processor."""
    sides = processor["size"]
    resize = sides.get("shortest_edge") or (sides["width"], sides["height"])
    size = (resize, resize) if isinstance(resize, int) else resize
    if share := processor.get("crop_pct"):  # `size` is then the crop's
        if "crop_size" in processor and processor.get("do_center_crop"):
            size = (processor["crop_size"]["width"], processor["crop_size"]["height"])
        # ConvNeXt's processor stretches the whole picture from 384 up.
        resize = int(min(size) / share) if min(size) < 384 else size
    elif processor.get("do_center_crop"):
        size = (processor["crop_size"]["width"], processor["crop_size"]["height"])
    resample = int(processor["resample"])
    spec = {
        "size": size,
        "resize": resize,
        "filter": _PILLOW_FILTERS.get(resample, resample),
        "channels": "bgr" if processor.get("do_flip_channel_order") else "rgb",
        "white": round(255 * processor["rescale_factor"], 6) if processor["do_rescale"] else 255,
    }
    if processor.get("rescale_offset") or processor.get("include_top"):
        raise SetupError("This processor normalizes in a way that foveate can't: export to ONNX")
    if processor.get("do_normalize"):
        spec |= {"mean": processor["image_mean"], "std": processor["image_std"]}
    return spec


class _Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Any) -> Any:
        output = self.module(image)
        return getattr(output, "logits", output)


def _to_onnx(module: Any, size: Size) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Logits(module).eval(),
            (torch.zeros(2, 3, size[1], size[0]),),  # a batch of one would be taken as fixed
            dynamic_shapes=({0: "N"},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    graph: onnx.ModelProto = program.model_proto
    return graph
