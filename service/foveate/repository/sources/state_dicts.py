"""Bare weights, for an architecture of timm or torchvision that the user names."""

import argparse
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
import torchvision

from foveate.errors import SetupError
from foveate.repository.sources import timm_models
from foveate.repository.sources.findings import Findings
from foveate.repository.sources.pytorch import Network

Weights = dict[str, Any]

_CHECKPOINT_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model_state_dict", "model")
_WRAPPERS = re.compile(r"(module|_orig_mod|model|net)\.")


class _Misfit(Exception):
    """The weights are not this library's for the architecture."""


def load_weights(path: Path, arch: str, found: Findings) -> Network:
    """`arch` is NAME, timm:NAME or torchvision:NAME, and may end in the tag of its pretraining."""
    weights = _read(path, found)
    library, _, name = arch.rpartition(":")
    loaders = {"timm": _timm, "torchvision": _torchvision}
    if library not in ("", *loaders):
        raise SetupError(f"--arch takes NAME, timm:NAME or torchvision:NAME, not {arch}")
    if found["task"] == "stylize":
        raise SetupError(f"{arch} is not a model to stylize: a style is added as an ONNX file")
    misfits = []
    for each in [library] if library else loaders:
        try:
            network = loaders[each](name, weights, found)
        except _Misfit as misfit:
            misfits.append(f"{each}: {misfit}")
            continue
        if not library and each == "timm" and name in torchvision.models.list_models():
            found.remarks.append(
                f"If it was trained with torchvision's {name}, which prepares pictures "
                f"otherwise, pass --arch torchvision:{name}"
            )
        return network
    raise SetupError(f"{path.name} does not fit --arch {arch}. {'; '.join(misfits)}")


def _read(path: Path, found: Findings) -> Weights:
    if path.suffix == ".safetensors":
        saved = safetensors.torch.load_file(path)
    else:
        try:
            with torch.serialization.safe_globals([argparse.Namespace]):  # a trainer's flags
                saved = torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError):
            raise SetupError(
                f"{path.name} is not plain weights, and loading anything else could run code. "
                "Save the model's state_dict()"
            ) from None
    if key := next((key for key in _CHECKPOINT_KEYS if isinstance(saved.get(key), dict)), None):
        found.remarks.append(f"The weights are the checkpoint's {key}")
        saved = saved[key]
    saved = {name: tensor for name, tensor in saved.items() if name != "n_averaged"}
    while saved and all(map(_WRAPPERS.match, saved)):
        saved = {name.partition(".")[2]: tensor for name, tensor in saved.items()}
    return saved


def _filled(build: Callable[..., Any], weights: Weights) -> Any:
    """The architecture with these weights, and with as many classes as they have."""
    last = list(build(num_classes=2).state_dict())[-1]  # by default, a backbone has no head
    classes = len(weights[last]) if last in weights else 0
    module = build(num_classes=classes)
    wanted = module.state_dict()
    for name, tensor in wanted.items():
        if name not in weights and tensor.numel() and not name.endswith("num_batches_tracked"):
            raise _Misfit(f"the file lacks {name}")
        if (shape := weights.get(name, tensor).shape) != tensor.shape:
            raise _Misfit(f"{name} is {list(shape)}, not {list(tensor.shape)} (see --size)")
    if extra := module.load_state_dict(weights, strict=False).unexpected_keys:
        raise _Misfit(f"it has no place for {extra[0]}")
    module.num_classes = classes
    return module


def _timm(name: str, weights: Weights, found: Findings) -> Network:
    if not timm.is_model(name):
        raise _Misfit("it has no such architecture")
    config, size = timm.models.get_pretrained_cfg(name), found["size"]
    sized = {"img_size": size[::-1]} if size and config and config.fixed_input_size else {}
    module = _filled(
        lambda **more: timm.create_model(name, exportable=True, **sized, **more), weights
    )
    data = timm.data.resolve_model_data_config(module)
    if size:
        data["input_size"] = (3, *size[::-1])
    tagged = ".".join(filter(None, [name.partition(".")[0], module.pretrained_cfg.get("tag")]))
    return timm_models.describe(module, data, found, f"assumed, as for timm's {tagged}")


def _torchvision(name: str, weights: Weights, found: Findings) -> Network:
    name, _, tag = name.partition(".")
    if name not in torchvision.models.list_models(torchvision.models):
        raise _Misfit("it has no such architecture")
    if name in ("googlenet", "inception_v3"):
        raise _Misfit("weights do not say whether it ran with transform_input, so export to ONNX")
    size = found["size"]
    sized = {"image_size": size[0]} if size and name.startswith("vit_") else {}
    module = _filled(lambda **more: torchvision.models.get_model(name, **sized, **more), weights)
    found.infer("the model has a classifier", task="classify")
    if found["task"] == "embed":
        head, layer = [item for item in module.named_modules() if not any(item[1].children())][-1]
        if not isinstance(layer, torch.nn.Linear):
            raise _Misfit("its classifier is no linear layer that could be taken off")
        module.set_submodule(head, torch.nn.Identity())
        found.remarks.append("The embedding is what the last linear layer would get")
    elif not module.num_classes:
        raise _Misfit("the file has no classifier, so pass --task embed")
    else:
        timm_models.assume_imagenet(module, found)
    pretraining = torchvision.models.get_model_weights(name)[tag.upper() or "DEFAULT"]
    transform = pretraining.transforms()
    crop, resize = transform.crop_size[0], transform.resize_size[0]
    found.infer(
        f"assumed, as for torchvision's {pretraining}",
        size=(crop, crop),
        resize=max(size) * resize // crop if size else resize,
        crop_offset="round",
        filter=transform.interpolation.value,
        mean=transform.mean,
        std=transform.std,
    )
    return Network(module, transform=transform)
