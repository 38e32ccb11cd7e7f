"""The flags of `foveate add`: their forms, and what they choose."""

import argparse
import math
from pathlib import Path
from typing import get_args

from foveate.commands import client, flags
from foveate.commands.examples import Examples
from foveate.errors import SetupError
from foveate.images.resize import Filter
from foveate.importing.sources import conventions
from foveate.importing.sources.choices import Choices, Fit
from foveate.repository.manifest import Precision
from foveate.settings import Settings
from foveate.tasks import TaskName
from foveate.tasks.classify import Activation
from foveate.tasks.input import Input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", help="a catalogue name, an ONNX file, a saved folder, weights, or hf:ORG/NAME"
    )
    parser.add_argument("--name", help="by default the source's own")
    help = "store it beside the versions of that name, and inherit from the one in use"
    parser.add_argument("--new-version", action="store_true", help=help)
    parser.add_argument(
        "--task", choices=get_args(TaskName), help="by default found from the model"
    )
    parser.add_argument("--labels", type=Path, metavar="FILE", help="lines, CSV, JSON or YAML")
    parser.add_argument("--arch", metavar="NAME", help="of bare weights, in timm or torchvision")
    help = "load a TorchScript, .pt2 or pickled file, which runs the code in it"
    parser.add_argument("--trust-code", action="store_true", help=help)
    parser.add_argument("--prompt", metavar="TEXT", help='for zero-shot: "a photo of {}"')
    parser.add_argument("--precision", choices=get_args(Precision), help="on a GPU; default fp16")
    flags.add_settings(parser, ["models"])

    group = parser.add_argument_group("open questions", "For what no source and no flag says.")
    help = "find the answers with labelled pictures: a subfolder for each class, or a CSV file"
    group.add_argument("--examples", type=Path, metavar="PATH", help=help)
    help = "take these levels, and the usual answer to the rest"
    group.add_argument("--assume", choices=list(conventions.LEVELS), help=help)
    client.add_bits(parser)

    group = parser.add_argument_group("output")
    help = f"makes logits scores: {', '.join(get_args(Activation))}"
    group.add_argument(
        "--activation", type=activation, action="append", metavar="[OUTPUT=]KIND", help=help
    )
    group.add_argument("--output", metavar="NAME", help="which of a graph's tensors to serve")
    help = "serve this output as one of several, with a labels file or as `embed`"
    group.add_argument("--head", type=head, action="append", metavar="OUTPUT=LABELS", help=help)
    group.add_argument(
        "--output-range", type=span, metavar="LOW,HIGH", help="a style's black and white"
    )

    group = parser.add_argument_group(
        "preprocessing",
        "The model gets (pixel / 255 * white - mean) / std. These override its own config.",
    )
    group.add_argument("--size", type=size, help="the model's input: 224, or WxH")
    group.add_argument("--fit", choices=get_args(Fit), help="how a picture gets that shape")
    group.add_argument("--resize", type=resize, help="before the crop: the short side, or WxH")
    group.add_argument("--keep-ratio", action="store_true", help="cover --resize WxH, unstretched")
    group.add_argument("--pad-colour", type=colour, metavar="R,G,B", help="0 to 255; default black")
    group.add_argument("--crop-offset", choices=["floor", "round"], help="round is torchvision's")
    group.add_argument("--filter", choices=get_args(Filter))
    group.add_argument("--channels", choices=["rgb", "bgr", "grey"])
    group.add_argument("--white", type=float, help="the value of a full channel, such as 1 or 255")
    group.add_argument("--mean", type=triple, help="one value, or three in the channels' order")
    group.add_argument("--std", type=triple, help="likewise")


def choices(arguments: argparse.Namespace, settings: Settings) -> Choices:
    given = vars(arguments) | {"pad": arguments.pad_colour, "keep_ratio": None}
    fit: Fit | None = arguments.fit or ("crop" if arguments.keep_ratio else None)
    if arguments.keep_ratio and fit != "crop":
        raise SetupError(f"--keep-ratio is for a crop, not for --fit {fit}")
    if arguments.pad_colour and fit not in (None, "pad"):
        raise SetupError(f"--pad-colour is for --fit pad, not for --fit {fit}")
    heads = dict(arguments.head or ())
    if len(heads) < len(arguments.head or ()):
        raise SetupError("--head names the same output twice")
    if heads and (arguments.labels or arguments.output or arguments.task):
        raise SetupError("With --head, leave out --labels, --output and --task")
    examples = arguments.examples
    return Choices(
        task=arguments.task,
        labels=arguments.labels,
        precision=arguments.precision,
        input={key: given[key] for key in Input.model_fields if given.get(key) is not None},
        fit=fit,
        activations=dict(arguments.activation or ()),
        output=arguments.output,
        heads={
            name: None if file == "embed" else Path(file).expanduser()
            for name, file in heads.items()
        },
        output_range=arguments.output_range,
        arch=arguments.arch,
        prompt=arguments.prompt,
        trust_code=arguments.trust_code,
        assume=arguments.assume,
        examples=examples and Examples(examples, settings.max_megapixels, arguments.bits),
    )


def activation(text: str) -> tuple[str, str]:
    output, _, kind = text.rpartition("=")
    if kind not in get_args(Activation):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(get_args(Activation))}")
    return output, kind


def head(text: str) -> tuple[str, str]:
    output, _, labels = text.partition("=")
    if not (output and labels):
        raise argparse.ArgumentTypeError("write OUTPUT=LABELS_FILE or OUTPUT=embed")
    return output, labels


def span(text: str) -> tuple[float, float]:
    low, high = map(float, text.strip("[]() ").split(","))
    if not -math.inf < low < high < math.inf:
        raise argparse.ArgumentTypeError("LOW must be a number below HIGH")
    return low, high


def size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    if min(sides := (int(width), int(height or width))) < 1:
        raise ValueError(text)
    return sides


def resize(text: str) -> int | tuple[int, int]:
    return size(text) if "x" in text.lower() else size(text)[0]


def triple(text: str) -> list[float]:
    values = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
    if len(values) not in (1, 3):
        raise argparse.ArgumentTypeError("give one number, or three")
    return values * 3 if len(values) == 1 else values


def colour(text: str) -> list[int]:
    levels = triple(text)
    if not all(level.is_integer() and 0 <= level <= 255 for level in levels):
        raise argparse.ArgumentTypeError("a level is a whole number from 0 to 255")
    return list(map(int, levels))
