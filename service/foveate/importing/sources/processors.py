"""Reads the settings of a transformers image processor, whose family says what they mean."""

import re
from contextlib import suppress
from typing import Any

from foveate.images.geometry import Size
from foveate.importing.sources.conventions import as_resize, both_sides

_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
# Older files give the size as one number. Other families have steps that no setting shows.
_SQUARE = ("Beit", "Blip", "DeiT", "DINOv3ViT", "EfficientNet", "Pvt", "Segformer", "Tipsv2", "ViT")
_SHORT_SIDE = (
    "Bit", "ChineseCLIP", "CLIP", "ConvNext", "Levit", "MobileNetV1", "MobileNetV2", "MobileViT",
    "PoolFormer", "Siglip",
)  # fmt: skip
_MAY_CROP = ("Beit", "DeiT", "Levit", "PoolFormer")  # though no key says so
# Most other keys that a file leaves out are asked, since releases differ in their defaults.
_DEFAULTS: dict[str, Any] = {"do_resize": True, "do_rescale": True, "do_normalize": True}


def processor_input(saved: dict[str, Any]) -> dict[str, Any]:
    """The keys of a manifest's input table that the settings state."""
    name = saved.get("image_processor_type") or saved.get("feature_extractor_type") or ""
    family = re.sub("(ImageProcessor|FeatureExtractor).*", "", name)
    if family not in ("", *_SQUARE, *_SHORT_SIDE):
        return {}
    settings = _DEFAULTS | saved
    table = {"filter": _PILLOW_FILTERS.get(settings.get("resample", 2 if family == "ViT" else -1))}
    for read in (_geometry, _levels):
        with suppress(KeyError, TypeError):  # a key is left out, or null
            table |= read(settings, family)
    return table


def _geometry(settings: dict[str, Any], family: str) -> dict[str, Any]:
    size = resize = _sides(settings["size"], family)
    if not resize or settings.get("do_pad") or not settings["do_resize"]:
        return {}
    if "do_center_crop" not in settings and (family in _MAY_CROP or "crop_size" in settings):
        return {}
    if family == "PoolFormer":
        width, height = (int(side / settings["crop_pct"]) for side in both_sides(resize))
        size = resize = as_resize((width, height))
    elif family == "Levit" and isinstance(resize, int):
        resize = int(256 / 224 * resize)
    elif family == "ConvNext" and isinstance(resize, int):  # from 384 up, it stretches
        size = resize, resize
        resize = int(resize / settings["crop_pct"]) if resize < 384 else size
    if settings.get("do_center_crop") and family != "Segformer":
        size = _sides(settings["crop_size"])
    if not isinstance(size, tuple):  # with no crop, the shape follows the picture's
        return {}
    return {"size": size, "resize": resize, "crop_offset": "floor"}


def _sides(size: Any, family: str = "ViT") -> int | Size | None:
    """Reads a size, which is the short side or both sides."""
    match size:
        case int() if family in _SHORT_SIDE:
            return size
        case int() if family in _SQUARE:
            return size, size
        case {"shortest_edge": int(side)} if not size.get("longest_edge"):
            return side
        case {"width": int(width), "height": int(height)}:
            return width, height
    return None


def _levels(settings: dict[str, Any], family: str) -> dict[str, Any]:
    factor = settings.get("rescale_factor", 1 / 255) if settings["do_rescale"] else 1
    mean, std = [0.0] * 3, [1.0] * 3
    if settings["do_normalize"] and family != "MobileViT":  # it ignores the mean that it saves
        mean, std = triple(settings["image_mean"]), triple(settings["image_std"])
    if family == "EfficientNet":  # it may subtract one after rescaling, and divide a second time
        if settings.get("rescale_offset") and settings["do_rescale"]:
            mean = [value + 1 for value in mean]
        if settings.get("include_top", True):
            std = [a * b for a, b in zip(std, triple(settings["image_std"]), strict=True)]
    flips = family == "MobileViT" and settings.get("do_flip_channel_order", True)
    channels = "bgr" if flips else "rgb"
    return {"channels": channels, "white": round(255 * factor, 6), "mean": mean, "std": std}


def triple(values: Any) -> list[float]:
    """One value stands for all three channels."""
    values = [values] if isinstance(values, int | float) else list(values)
    return values * 3 if len(values) == 1 else list(values)
