"""The weights in a file that a training run saved, and how they fit an architecture."""

import argparse
import pickle
import re
from collections.abc import Callable
from pathlib import Path, PosixPath
from typing import Any, NamedTuple

import safetensors.torch
import torch

from foveate.errors import SetupError, one_line
from foveate.images.geometry import Size
from foveate.importing.sources.findings import Findings

Weights = dict[str, Any]

_WEIGHTS_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model_state_dict", "model")
_TRAINING_ONLY = re.compile(r"loss|criterion|pos_weight|metric|n_averaged", re.I)


class Misfit(Exception):
    """The weights are not this library's for the architecture."""


class Checkpoint(NamedTuple):
    weights: Weights
    timm_args: dict[str, Any]
    """The flags of timm's train.py, if that wrote the file."""
    whole: Any = None
    """The model itself, if it was pickled."""


def read(path: Path, found: Findings) -> Checkpoint:
    saved = _load(path, found.choices.trust_code)
    if isinstance(saved, torch.nn.Module):
        return Checkpoint(saved.state_dict(), {}, saved)
    if not isinstance(saved, dict):
        raise SetupError(f"{path.name} holds no weights. Save the model's state_dict()")
    args = _timm_args(saved.get("args"))
    if key := _weights_key(path, saved):
        found.remarks.append(f"The weights are the checkpoint's {key}")
        saved = saved[key]
    return Checkpoint({name: each for name, each in saved.items() if torch.is_tensor(each)}, args)


def fill(build: Callable[..., Any], checkpoint: Checkpoint, size: Size, found: Findings) -> Any:
    """Builds the architecture with these weights, and as many classes and channels as they have."""
    names = list(build(num_classes=2).state_dict())  # by default, a backbone has no head
    weights = _unwrapped(checkpoint.weights, names)
    numbered = "".join(key[0] for key in checkpoint.weights).isdecimal()
    if numbered and len(weights.keys() & names) < len(names) / 2:
        raise Misfit("the file's layers are numbered, not named, as fastai saves them")
    plain = _plain_head(weights, names[-1].rpartition(".")[0])
    classes = len(plain[names[-1]]) if names[-1] in plain else 0
    module = build(num_classes=classes)
    grey = _make_grey(module, plain)
    for name, tensor in module.state_dict().items():
        if name not in plain and tensor.numel() and not name.endswith("num_batches_tracked"):
            raise Misfit(f"the file lacks {name}")
        if (shape := plain.get(name, tensor).shape) != tensor.shape:
            raise Misfit(f"{name} is {list(shape)}, not {list(tensor.shape)} (see --size)")
    for name in module.load_state_dict(plain, strict=False).unexpected_keys:
        if not _only_trains(name, plain[name], classes):
            raise Misfit(f"it has no place for {name.lstrip('/')}")
    if checkpoint.whole:  # a stride or a pooling layer can be changed with no trace in the weights
        planes = torch.rand(1, 1 if grey else 3, *size[::-1])
        with torch.no_grad():
            ours, theirs = module.eval()(planes), checkpoint.whole.float().eval()(planes)
        if ours.numel() and not torch.allclose(ours, theirs, atol=1e-3 * ours.abs().max().item()):
            raise Misfit("the pickled model gives other outputs")
    module.num_classes = classes
    if grey:
        found.state("its first layer takes one channel", channels="grey")
    if plain.keys() != weights.keys():
        found.remarks.append("The last layer is read as Dropout and then Linear")
    return module


def _load(path: Path, trust_code: bool) -> Any:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals([argparse.Namespace, PosixPath]):  # a trainer's flags
            return torch.load(path, map_location="cpu", weights_only=not trust_code)
    except pickle.UnpicklingError:
        raise SetupError(
            f"{path.name} is not plain weights, and loading anything else could run code. Save the "
            "model's state_dict(), or pass --trust-code if you trust where the file came from"
        ) from None
    except (ImportError, AttributeError) as error:
        cure = "Export it to ONNX where it was trained"
        raise SetupError(f"{path.name} needs code that is not here ({error}). {cure}") from None
    except Exception as error:  # each format's reader has its own
        cause = one_line(error)[:200]
        raise SetupError(f"Can't read weights from {path.name}. Is it cut off? {cause}") from None


def _timm_args(args: Any) -> dict[str, Any]:
    """Keeps the flags only if they are timm's. Other scripts give the size as one number."""
    table = vars(args) if isinstance(args, argparse.Namespace) else args
    if not isinstance(table, dict) or isinstance(table.get("input_size"), int):
        return {}
    return table if "model" in table and table.keys() & {"mean", "crop_pct"} else {}


def _weights_key(path: Path, saved: dict[str, Any]) -> str | None:
    """Finds the entry that holds the weights, or gives None if they lie at the top."""
    nested = [
        key
        for key, each in saved.items()
        if isinstance(each, dict) and any(getattr(item, "ndim", 0) > 1 for item in each.values())
    ]
    if usual := next((key for key in _WEIGHTS_KEYS if key in nested), None):
        return usual
    if len(nested) > 1:
        raise SetupError(f"{path.name} holds several models: {', '.join(nested)}. Save one of them")
    return next(iter(nested), None)


def _only_trains(name: str, tensor: Any, classes: int) -> bool:
    """A loss that weighs the classes has one number for each, whatever it is called."""
    weighs = name.endswith(("weight", "weights")) and tensor.shape == (classes,)
    return weighs or bool(_TRAINING_ONLY.search(name))


def _unwrapped(weights: Weights, names: list[str]) -> Weights:
    """Drops the prefix that a wrapper such as Lightning's added. Keys outside it get a slash."""
    weights = {name.replace("_orig_mod.", ""): each for name, each in weights.items()}
    prefixes = [key.removesuffix(names[0]) for key in weights if f".{key}".endswith(f".{names[0]}")]
    counts = {each: sum(each + name in weights for name in names) for each in prefixes}
    best = [each for each, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and counts[best[0]] > len(names) / 2:
        raise Misfit(f"the file holds several models, under {' and '.join(best)} Save one of them")
    prefix = best[0] if best else ""
    return {
        name.removeprefix(prefix) if name.startswith(prefix) else f"/{name}": tensor
        for name, tensor in weights.items()
    }


def _plain_head(weights: Weights, head: str) -> Weights:
    """A last layer that was replaced by Dropout and Linear has its weights one level down."""
    inner = re.compile(rf"{re.escape(head)}\.(\d+)\.(\w+)")
    matches = list(filter(None, map(inner.fullmatch, weights)))
    if len({match[1] for match in matches}) > 1:
        raise Misfit(f"{head} was replaced by several layers, which the weights don't describe")
    renamed = {match[0]: f"{head}.{match[2]}" for match in matches}
    return {renamed.get(name, name): tensor for name, tensor in weights.items()}


def _make_grey(module: Any, weights: Weights) -> bool:
    """Narrows the first layer if the weights are for one channel."""
    layers = (item for item in module.named_modules() if isinstance(item[1], torch.nn.Conv2d))
    name, layer = next(layers, ("", None))
    given = weights.get(f"{name}.weight")
    if layer is None or given is None or given.shape[1:2] != (1,):
        return False
    layer.in_channels, layer.weight = 1, torch.nn.Parameter(layer.weight[:, :1].clone())
    return True
