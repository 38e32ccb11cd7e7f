"""Reads the settings of a transformers image processor."""

from typing import Any

from foveate.images.geometry import Size

_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


def processor_input(processor: dict[str, Any]) -> dict[str, Any]:
    """A manifest's input table, from the settings of a transformers image processor."""
    resample = int(processor["resample"])
    return {
        **_geometry(processor),
        "filter": _PILLOW_FILTERS.get(resample, resample),
        "channels": "bgr" if processor.get("do_flip_channel_order") else "rgb",
        **_levels(processor),
    }


def _geometry(processor: dict[str, Any]) -> dict[str, Any]:
    family, sides = processor.get("image_processor_type", ""), processor["size"]
    resize: int | Size = sides.get("shortest_edge") or (sides["width"], sides["height"])
    size = width, height = (resize, resize) if isinstance(resize, int) else resize
    share = processor.get("crop_pct")
    if family.startswith("Levit") and isinstance(resize, int):
        resize = int(256 / 224 * resize)
    elif share and width >= 384 and not family.startswith("PoolFormer"):
        resize = size  # ConvNeXt's processor stretches the whole picture from 384 up
    elif share:
        resize = (
            int(width / share) if width == height else (int(width / share), int(height / share))
        )
    if processor.get("do_center_crop"):
        size = (processor["crop_size"]["width"], processor["crop_size"]["height"])
    return {"size": size, "resize": resize}


def _levels(processor: dict[str, Any]) -> dict[str, Any]:
    white = round(255 * processor["rescale_factor"], 6) if processor["do_rescale"] else 255
    mean, std = [0.0] * 3, [1.0] * 3
    if processor.get("do_normalize"):
        mean, std = _triple(processor["image_mean"]), _triple(processor["image_std"])
    # EfficientNet's processor may subtract one after rescaling, and divide a second time.
    if processor.get("rescale_offset") and processor["do_rescale"]:
        mean = [value + 1 for value in mean]
    if processor.get("include_top"):
        std = [a * b for a, b in zip(std, _triple(processor["image_std"]), strict=True)]
    return {"white": white, "mean": mean, "std": std}


def _triple(values: Any) -> list[float]:
    return [values] * 3 if isinstance(values, int | float) else list(values)
