"""What an ONNX file says of itself: ONNX's `Image.*` keys, and those of Ultralytics."""

import ast
import re

import onnx

from foveate.errors import SetupError
from foveate.importing.label_files import labels_from_literal
from foveate.importing.sources import conventions
from foveate.importing.sources.conventions import as_resize, both_sides
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import LEVELS, Findings

# Ultralytics changed its levels between these releases. For one in between, `add` asks.
_LAST_WITH_IMAGENET_LEVELS, _FIRST_WITH_UNIT_LEVELS = (8, 0, 50), (8, 0, 60)
_CHANNELS = {"rgb8": "rgb", "bgr8": "bgr", "gray8": "grey"}
_RANGES = {
    "nominalrange_0_255": (0, 255),
    "normalized_0_1": (0, 1),
    "normalized_1_1": (-1, 1),
    "nominalrange_16_235": (16, 235),
}


def read_metadata(model: onnx.ModelProto, found: Findings) -> None:
    table = {entry.key.lower(): entry.value for entry in model.metadata_props}
    if "ultralytics" in (table.get("author", "") + table.get("description", "")).lower():
        _ultralytics(table, found)
    _image_keys(table, found)


def _ultralytics(table: dict[str, str], found: Findings) -> None:
    if (task := table.get("task", "classify")) != "classify":
        kind = {"detect": "a detector", "segment": "a segmenter"}.get(task, f"a model for {task}")
        raise SetupError(f"This is {kind}. Of Ultralytics' models, foveate serves only classifiers")
    reason = "from the file's Ultralytics metadata"
    try:
        if "names" in table and not found.flag("labels"):
            found.offer_labels(Origin.STATED, reason, labels_from_literal(table["names"]))
        if "imgsz" in table and found.origin("size") < Origin.STATED:
            height, width = both_sides(ast.literal_eval(table["imgsz"]))
            found.state(reason, size=(width, height))
    except (ValueError, SyntaxError, TypeError) as error:
        cure = "Pass --labels and --size"
        raise SetupError(f"Can't read the file's Ultralytics metadata: {error}. {cure}") from None
    reason = "as Ultralytics prepares pictures"
    version = tuple(map(int, re.findall(r"\d+", table.get("version", ""))))
    opencv = version[:2] == (8, 0)  # 8.1 went over to Pillow
    found.state(
        reason,
        channels="rgb",
        crop_offset="floor" if opencv else "round",
        filter="bilinear-opencv" if opencv else "bilinear",
    )
    if not version or version >= _FIRST_WITH_UNIT_LEVELS:
        found.offer_input(Origin.STATED, reason, white=1)
    elif version <= _LAST_WITH_IMAGENET_LEVELS:
        found.offer_input(Origin.STATED, reason, **conventions.LEVELS["imagenet"])
    if size := found["size"]:  # it crops a square, and stretches to any other shape
        found.offer_input(Origin.STATED, reason, resize=as_resize(size))


def _image_keys(table: dict[str, str], found: Findings) -> None:
    if name := table.get("image.nominalpixelrange"):
        if span := _RANGES.get(name.lower()):
            reason = f"from the file's Image.NominalPixelRange, {name}"
            if not found.origin(*LEVELS):  # the file's own would not go with the user's
                black, white = span
                found.offer_input(Origin.STATED, reason, white=white - black, mean=(-black,) * 3)
            found.state("", pixel_range=span)
        elif not found.origin(*LEVELS):
            raise SetupError(f"Unknown Image.NominalPixelRange {name}: pass --white and --mean")
    if pixel_format := table.get("image.bitmappixelformat"):
        reason = f"from the file's Image.BitmapPixelFormat, {pixel_format}"
        found.state(reason, channels=_CHANNELS.get(pixel_format.lower()))
        found.offer_input(Origin.IMPLIED, reason, white=255)
        if not found["channels"]:
            raise SetupError(f"Unknown Image.BitmapPixelFormat {pixel_format}: pass --channels")
    if table.get("image.colorspacegamma", "").lower() == "linear":
        found.remarks.append("Image.ColorSpaceGamma is Linear, but pixels go in as they are stored")
