"""The flags of the commands that ask a model, here or on a service."""

import argparse

from foveate.commands import flags
from foveate.errors import RequestError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url", type=filled, help="a running service; by default the model runs here"
    )
    parser.add_argument("--api-key", metavar="KEY", help="for --url [FOVEATE_API_KEY]")
    help = "for --url: a PEM file of the authority to trust [FOVEATE_TLS_CA]"
    parser.add_argument("--tls-ca", metavar="FILE", help=help)
    parser.add_argument(
        "--model", type=filled, help="by default the one that a service would choose"
    )
    help = "by default the model's version in use"
    parser.add_argument("--model-version", type=filled, metavar="N", help=help)
    add_bits(parser)
    flags.add_settings(parser, ["models", "device"])


def add_bits(parser: argparse.ArgumentParser) -> None:
    help = "how many bits of a 16-bit sample are used, where a file does not say"
    parser.add_argument("--bits", type=positive, metavar="N", help=help)


def describe(error: RequestError | OSError) -> str:
    """Says why a file failed, to be shown beside its name."""
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def filled(text: str) -> str:
    """A script's variable that came out empty must not let the default stand in."""
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text
