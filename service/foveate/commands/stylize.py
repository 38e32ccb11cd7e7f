"""Paint a picture in a style."""

import argparse
import asyncio
import sys
from pathlib import Path

from foveate.commands import client
from foveate.errors import SetupError
from foveate.logs import printable

_FORMATS = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png", ".webp": "webp"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN")
    parser.add_argument("output", type=Path, metavar="OUT", help=", ".join(_FORMATS))
    parser.add_argument("--max-side", type=client.positive, metavar="PIXELS")
    client.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    source, target = arguments.input, arguments.output
    if target.suffix.lower() not in _FORMATS:
        raise SetupError(f"{target} must end in one of {', '.join(_FORMATS)}")
    if source.exists() and target.exists() and source.samefile(target):
        raise SetupError(f"{target} is the input: it would be lost")
    try:
        with client.service_url(arguments, "stylize") as url:
            picture = asyncio.run(_stylize(url, arguments))
    except client.Refused as error:
        print(printable(f"foveate: {source}: {error}"), file=sys.stderr)
        return 1
    try:
        target.write_bytes(picture)
    except OSError as error:
        raise SetupError(f"Can't write {target}: {error.strerror}") from None
    return 0


async def _stylize(url: str, arguments: argparse.Namespace) -> bytes:
    query = {"model": arguments.model, "format": _FORMATS[arguments.output.suffix.lower()]}
    if arguments.max_side:
        query["max_side"] = arguments.max_side
    async with client.connect(url, arguments.api_key) as service:
        return await service.post("/stylize", arguments.input, query)
