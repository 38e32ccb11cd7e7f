"""The usual ways to prepare a picture, which --assume names and --examples tries."""

from statistics import mean
from typing import Any

from foveate.images.geometry import Size

LEVELS: dict[str, dict[str, Any]] = {
    "imagenet": {"white": 1, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "inception": {"white": 1, "mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)},
    "caffe": {"white": 255, "mean": (123.68, 116.779, 103.939), "std": (1, 1, 1)},
    "unit": {"white": 1, "mean": (0, 0, 0), "std": (1, 1, 1)},
    "bytes": {"white": 255, "mean": (0, 0, 0), "std": (1, 1, 1)},
}
"""Each convention's levels. A mean or a deviation has red first."""


def both_sides(resize: int | Size) -> Size:
    return (resize, resize) if isinstance(resize, int) else resize


def as_resize(size: Size) -> int | Size:
    """A square becomes its one side, which is a short side to crop from."""
    return size[0] if size[0] == size[1] else size


def levels(name: str, channels: str | None) -> dict[str, Any]:
    """Gives a convention's levels for these channels, or else in its own order of colours."""
    channels = channels or ("bgr" if name == "caffe" else "rgb")
    table: dict[str, Any] = LEVELS[name] | {"channels": channels}
    for key in ("mean", "std"):
        if channels == "bgr":
            table[key] = table[key][::-1]
        elif channels == "grey":
            table[key] = (round(mean(table[key]), 3),) * 3
    return table


def fits(size: Size) -> dict[str, dict[str, Any]]:
    """Gives the common fits, the usual one first, each under the flags that choose it."""
    others: dict[str, dict[str, Any]] = {
        "--fit stretch": {"fit": "stretch"},
        "--fit crop": {"fit": "crop"},
        "--fit pad": {"fit": "pad", "pad": 0},
        "--fit pad --pad-colour 255": {"fit": "pad", "pad": 255},
    }
    if size[0] != size[1]:
        return others
    resize = size[0] * 256 // 224
    return {f"--resize {resize}": {"fit": "crop", "resize": resize}} | others
