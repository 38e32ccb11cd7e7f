"""Add a model from the catalogue, an ONNX file or huggingface.co."""

import argparse
from pathlib import Path
from typing import Any, get_args

from foveate.commands import flags
from foveate.errors import SetupError
from foveate.images.resize import Filter
from foveate.repository.manifest import Input, Precision, Task
from foveate.repository.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a catalogue name, an ONNX file, or hf:ORG/NAME")
    parser.add_argument("--name", help="by default the source's own")
    parser.add_argument("--task", choices=get_args(Task), help="by default from the output's shape")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="lines of text, or JSON")
    parser.add_argument("--precision", choices=get_args(Precision), help="on a GPU; default fp16")
    flags.add_settings(parser, ["models"])

    group = parser.add_argument_group(
        "preprocessing",
        "The model gets (pixel / 255 * white - mean) / std. These override its own config.",
    )
    group.add_argument("--size", "--crop", type=size, help="the model's input: 224, or WxH")
    group.add_argument("--resize", type=resize, help="before the crop: the short side, or WxH")
    group.add_argument("--filter", choices=get_args(Filter))
    group.add_argument("--channels", choices=["rgb", "bgr"])
    group.add_argument("--white", type=float, help="1 for a classifier, 255 for a style")
    group.add_argument("--mean", type=triple, metavar="R,G,B")
    group.add_argument("--std", type=triple, metavar="R,G,B")


def run(arguments: argparse.Namespace) -> int:
    from foveate.repository import importing  # slow to import

    store = Store(flags.read_settings(arguments).models)
    source: str = arguments.source
    name = arguments.name or Path(source.removeprefix("hf:")).name.removesuffix(".onnx")
    given: dict[str, Any] = vars(arguments)
    choices = importing.Choices(
        task=arguments.task,
        labels=arguments.labels,
        precision=arguments.precision,
        input={key: given[key] for key in Input.model_fields if given.get(key) is not None},
    )
    try:
        importing.add(store, source, name, choices)
    except FileExistsError:
        raise SetupError(f"There is a model {name} already. Remove it, or pass --name.") from None
    spec = store.open(name).manifest.input.model_dump(exclude_none=True)
    print(f"Added {name} to {store.folder}")
    print("Its input:", ", ".join(f"{key} {value}" for key, value in spec.items()))
    return 0


def size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return int(width), int(height or width)


def resize(text: str) -> int | tuple[int, int]:
    return size(text) if "x" in text.lower() else int(text)


def triple(text: str) -> list[float]:
    values = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
    return values * 3 if len(values) == 1 else values
