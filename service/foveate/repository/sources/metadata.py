"""What an ONNX file says of itself: ONNX's `Image.*` keys, and those of Ultralytics."""

import ast
from typing import Any

import onnx

from foveate.errors import SetupError
from foveate.repository.graph.normalize import declared_size
from foveate.repository.label_files import labels_from_literal
from foveate.repository.sources.findings import LEVELS, Findings

_CHANNELS = {"rgb8": "rgb", "bgr8": "bgr"}
_RANGES = {
    "nominalrange_0_255": (0, 255),
    "normalized_0_1": (0, 1),
    "normalized_1_1": (-1, 1),
    "nominalrange_16_235": (16, 235),
}


def read_metadata(model: onnx.ModelProto, found: Findings) -> None:
    table = {entry.key.lower(): entry.value for entry in model.metadata_props}
    if "ultralytics" in (table.get("author", "") + table.get("description", "")).lower():
        _ultralytics(model, table, found)
    _image_keys(table, found)


def _ultralytics(model: onnx.ModelProto, table: dict[str, str], found: Findings) -> None:
    if (task := table.get("task", "classify")) != "classify":
        raise SetupError(f"This Ultralytics model's task is {task}: foveate serves only classify")
    reason = "from the file's Ultralytics metadata"
    try:
        if "names" in table and not found["labels"] and found["task"] != "embed":
            found.infer(reason, labels=labels_from_literal(table["names"]))
        if "imgsz" in table and not found["size"]:
            sides = ast.literal_eval(table["imgsz"])
            height, width = (sides, sides) if isinstance(sides, int) else sides
            found.infer(reason, size=(width, height))
    except (ValueError, SyntaxError, TypeError) as error:
        cure = "Pass --labels and --size"
        raise SetupError(f"Can't read the file's Ultralytics metadata: {error}. {cure}") from None
    size = found["size"] or declared_size(model)
    # It crops a square, and stretches to any other shape.
    resize = size[0] if size and size[0] == size[1] else size
    reason = "as Ultralytics prepares pictures"
    found.infer(reason, resize=resize, crop_offset="round", **_levels(0, 1))


def _image_keys(table: dict[str, str], found: Findings) -> None:
    if pixel_format := table.get("image.bitmappixelformat"):
        reason = f"from the file's Image.BitmapPixelFormat, {pixel_format}"
        found.infer(reason, channels=_CHANNELS.get(pixel_format.lower()), **_levels(0, 255))
        if not found["channels"]:
            raise SetupError(f"Unknown Image.BitmapPixelFormat {pixel_format}: pass --channels")
    if name := table.get("image.nominalpixelrange"):
        if span := _RANGES.get(name.lower()):
            reason = f"from the file's Image.NominalPixelRange, {name}"
            found.infer(reason, pixel_range=span, **_levels(*span))
        elif not LEVELS & found.choices.input.keys():
            raise SetupError(f"Unknown Image.NominalPixelRange {name}: pass --white and --mean")
    if table.get("image.colorspacegamma", "").lower() == "linear":
        found.remarks.append("Image.ColorSpaceGamma is Linear, but pixels go in as they are stored")


def _levels(black: float, white: float) -> dict[str, Any]:
    return {"white": white - black, "mean": (-black,) * 3, "std": (1, 1, 1)}
