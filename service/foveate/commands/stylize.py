"""Paint a picture in a style."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from foveate.commands import client, targets
from foveate.errors import RequestError, SetupError
from foveate.images import formats
from foveate.images.decode import read_rgb_profile
from foveate.images.encode import OutputFormat, encode
from foveate.monitoring.logs import printable
from foveate.settings import Settings
from foveate.tasks.base import Selection

_FORMATS: dict[str, OutputFormat] = {
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".png": "png",
    ".webp": "webp",
}
_USUAL_LIMIT = Settings.model_fields["max_side"].default


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN")
    parser.add_argument("output", type=Path, metavar="OUT", help=", ".join(_FORMATS))
    parser.add_argument("--max-side", type=client.positive, metavar="PIXELS", dest="longest")
    client.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    source, target = arguments.input, arguments.output
    if target.suffix.lower() not in _FORMATS:
        raise SetupError(f"{target} must end in one of {', '.join(_FORMATS)}")
    if source.exists() and target.exists() and source.samefile(target):
        raise SetupError(f"{target} is the input: it would be lost")
    paint = _on_service if arguments.url else _here
    with targets.refusals_ending_the_command():
        painted = paint(arguments, _FORMATS[target.suffix.lower()])
    if not isinstance(painted, bytes):
        print(printable(f"foveate: {source}: {client.describe(painted)}"), file=sys.stderr)
        return 1
    try:
        target.write_bytes(painted)
    except OSError as error:
        raise SetupError(f"Can't write {target}: {error.strerror}") from None
    return 0


def _on_service(given: argparse.Namespace, format: OutputFormat) -> bytes | RequestError | OSError:
    with targets.connect(given) as service:
        (outcome,) = service.stylize_many(
            [given.input],
            format=format,
            max_side=given.longest,
            bits=given.bits,
            model=given.model,
            version=given.model_version,
        )
    return outcome.error or outcome.result().data


def _here(given: argparse.Namespace, format: OutputFormat) -> bytes | RequestError | OSError:
    from foveate.commands.targets.local import open_session  # a job with --url does without it

    # No other client shares this model, so it paints what is asked for, even above the usual limit.
    limit = {"max_side": max(given.longest, _USUAL_LIMIT)} if given.longest else {}
    with closing(open_session(given, "stylize", given.model, given.model_version, **limit)) as here:
        try:
            data = given.input.read_bytes()
        except OSError as error:
            return error
        whole = tuple(map(Selection, here.stored.signature.heads))
        ((result,),) = here.results([data], whole, bits=given.bits, max_side=given.longest)
    if isinstance(result, Exception):
        return result
    return encode(result[0], format, read_rgb_profile(data, formats.identify(data)))
