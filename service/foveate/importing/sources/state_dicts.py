"""Weights for an architecture of timm or torchvision, which they do not describe themselves."""

from functools import partial
from pathlib import Path

import timm
import torch
import torchvision

from foveate.errors import SetupError
from foveate.images.geometry import Size
from foveate.importing.sources import checkpoints, timm_models
from foveate.importing.sources.checkpoints import Checkpoint, Misfit
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings, Question
from foveate.importing.sources.pytorch import Network

_MAY_TRANSFORM = ("googlenet", "inception_v3")


def load_weights(path: Path, found: Findings) -> Network:
    """--arch is NAME, timm:NAME or torchvision:NAME, and may end in the tag of its pretraining."""
    checkpoint = checkpoints.read(path, found)
    arch = found.choices.arch or (checkpoint.timm_args and f"timm:{checkpoint.timm_args['model']}")
    if not arch:
        raise SetupError(
            f"{path.name} does not name its architecture. Pass --arch with its name in timm or "
            "torchvision, or add the folder that has its config.json"
        )
    library, name = arch.split(":", 1) if ":" in arch else ("", arch)
    loaders = {"timm": _timm, "torchvision": _torchvision}
    if library not in ("", *loaders):
        raise SetupError(f"--arch takes NAME, timm:NAME or torchvision:NAME, not {arch}")
    if not library and name in _MAY_TRANSFORM:  # timm's weights have the same names
        library = "torchvision"
    misfits = []
    for each in [library] if library else loaders:
        try:
            network = loaders[each](name, checkpoint, found)
        except Misfit as misfit:
            misfits.append(f"{each}: {misfit}")
            continue
        _ask_labels(network.module.num_classes, found)
        return network
    raise SetupError(
        f"{path.name} does not fit --arch {arch}. {'; '.join(misfits)}. "
        "If you changed the architecture, export the model to ONNX"
    )


def _timm(name: str, checkpoint: Checkpoint, found: Findings) -> Network:
    # With a scheme, timm would fetch a config from wherever a checkpoint says.
    if ":" in name or not timm.is_model(name):
        raise Misfit("it has no such architecture")
    args, config = checkpoint.timm_args, timm.models.get_pretrained_cfg(name)
    data = timm.data.resolve_data_config(args, config.to_dict() if config else {"tag": ""})
    usual = data["input_size"][2], data["input_size"][1]
    size = _size(found, usual, is_stated=bool(args) or "." in name)
    fixed = bool(config and config.fixed_input_size)
    options = {"img_size": size[::-1]} if fixed else {}
    options |= {"global_pool": args["gp"]} if args.get("gp") else {}
    options |= args.get("model_kwargs") or {}
    if any(key.startswith(("pretrained", "checkpoint_path")) for key in options):
        raise Misfit("its model_kwargs name other weights")
    build = partial(timm.create_model, name, exportable=True, **options)
    module = checkpoints.fill(build, checkpoint, size, found)
    timm_models.deduce_task(module, found)
    if args:
        if found["task"] == "classify" and module.num_classes > 1 and not args.get("bce_loss"):
            found.learn(Origin.IMPLIED, "as timm's train.py scores it", activation="softmax")
        return timm_models.describe(module, data, found, "from the checkpoint's args")
    if "." in name:
        return timm_models.describe(module, data, found, f"as for timm's {name}")
    if fixed:
        found.learn(Origin.IMPLIED, "the weights fit this size", size=size)
    _ask_geometry(usual, found)
    return Network(module)


def _torchvision(name: str, checkpoint: Checkpoint, found: Findings) -> Network:
    name, _, tag = name.partition(".")
    if name not in torchvision.models.list_models(torchvision.models):
        raise Misfit("it has no such architecture")
    if name in _MAY_TRANSFORM:
        raise Misfit("weights do not say whether it ran with transform_input (timm:NAME has none)")
    pretrainings = torchvision.models.get_model_weights(name)
    if tag and tag.upper() not in pretrainings.__members__:
        raise Misfit(f"its tags are {', '.join(pretrainings.__members__)}")
    transform = pretrainings[tag.upper() or "DEFAULT"].transforms()
    usual = (transform.crop_size[0],) * 2
    size = _size(found, usual, is_stated=bool(tag))
    sized = {"image_size": size[0]} if name.startswith("vit_") else {}
    build = partial(torchvision.models.get_model, name, **sized)
    module = checkpoints.fill(build, checkpoint, size, found)
    found.learn(Origin.IMPLIED, "the model has a classifier", task="classify")
    if found["task"] == "embed":
        head, layer = [item for item in module.named_modules() if not any(item[1].children())][-1]
        if not isinstance(layer, torch.nn.Linear):
            raise Misfit("its classifier is no linear layer that could be taken off")
        module.set_submodule(head, torch.nn.Identity())
        found.remarks.append("The embedding is what the last linear layer would get")
    elif not module.num_classes:
        raise Misfit("the file has no classifier, so pass --task embed")
    if not tag:
        _ask_geometry(usual, found)
        return Network(module)
    found.offer_input(
        Origin.STATED,
        f"as for torchvision's {name}.{tag}",
        size=usual,
        resize=transform.resize_size[0],
        crop_offset="round",
        filter=transform.interpolation.value,
        channels="rgb",
        white=1,
        mean=transform.mean,
        std=transform.std,
    )
    return Network(module, transform=transform)


def _size(found: Findings, usual: Size, is_stated: bool) -> Size:
    """A size that the source states wins over an inherited one."""
    return (found.flag("size") if is_stated else found["size"]) or usual


def _ask_geometry(usual: Size, found: Findings) -> None:
    found.learn(Origin.IMPLIED, "as torchvision crops", crop_offset="round")
    found.ask_size(usual)


def _ask_labels(count: int, found: Findings) -> None:
    names = timm_models.imagenet_labels(count)
    if names and found["task"] == "classify" and not found["labels"]:
        text = f"What are the names of the {count} classes? Pass --labels FILE."
        text += " --assume takes ImageNet's."
        found.ask(Question("labels", text, "--labels FILE", {"labels": names}))
