"""Label pictures, given as files or folders."""

import argparse
import asyncio
import json
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from tqdm import tqdm

from foveate.commands import client
from foveate.commands.results import FORMATS, FileResult
from foveate.errors import SetupError

_SUFFIXES = {
    f".{suffix}"
    for kind in ("jpg jpeg jpe jfif mpo", "png apng webp avif gif bmp", "heic heif hif tif tiff")
    for suffix in kind.split()
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    parser.add_argument("--top-k", type=client.positive, default=5, metavar="K")
    parser.add_argument("--format", choices=FORMATS, default="table")
    parser.add_argument("--in-flight", type=client.positive, default=64, metavar="N")
    client.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (files := [file for path in arguments.paths for file in _pictures_in(path)]):
        raise SetupError(f"There are no pictures in {', '.join(map(str, arguments.paths))}")
    with client.service_url(arguments, "classify") as url:
        failures = asyncio.run(_print_results(url, files, arguments))
    if failures:
        print(f"foveate: {failures} of {len(files)} files failed", file=sys.stderr)
    return 1 if failures else 0


def _pictures_in(path: Path) -> Iterator[Path]:
    """A file that is named is always sent. In a folder, only what looks like a picture is."""
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.suffix.lower() in _SUFFIXES and not hidden and not file.is_dir():
            yield file


async def _print_results(url: str, files: list[Path], arguments: argparse.Namespace) -> int:
    output = FORMATS[arguments.format](files)
    failures = 0
    with tqdm(total=len(files), unit="file", leave=False, disable=None) as progress:
        async for result in _classify(url, files, arguments):
            failures += bool(result.error)
            progress.write(output.lines(result), end="")
            progress.update()
    return failures


async def _classify(
    url: str, files: list[Path], arguments: argparse.Namespace
) -> AsyncIterator[FileResult]:
    """In the order of `files`."""
    query = {"top_k": arguments.top_k, "model": arguments.model}

    async def one(file: Path) -> FileResult:
        try:
            reply = json.loads(await service.post("/classify", file, query))
        except client.Refused as error:
            return FileResult(file, [], str(error))
        return FileResult(file, reply["predictions"])

    async with client.connect(url, arguments.api_key) as service:
        flying: deque[asyncio.Task[FileResult]] = deque()
        try:
            for file in files:
                flying.append(asyncio.create_task(one(file)))
                if len(flying) == arguments.in_flight:
                    yield await flying.popleft()
            while flying:
                yield await flying.popleft()
        finally:
            for task in flying:
                task.cancel()
            await asyncio.gather(*flying, return_exceptions=True)
