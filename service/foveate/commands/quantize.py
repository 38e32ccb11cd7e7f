"""Store an INT8 copy of a model as a new version, for hosts with no GPU."""

import argparse
import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from foveate.commands import client, examples, flags, truth
from foveate.commands.add import how_to_use
from foveate.commands.job import with_progress
from foveate.errors import SetupError
from foveate.images.records import Pixels
from foveate.monitoring.logs import printable
from foveate.repository.store import Store

_FEWEST = 20
_MOST_TO_CALIBRATE, _MOST_TO_MEASURE = 100, 500

Reader = Callable[[Path], Pixels]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name")
    help = "pictures like your traffic, as a folder or a CSV file; they need no labels"
    parser.add_argument("--examples", type=Path, required=True, metavar="PATH", help=help)
    parser.add_argument("--model-version", metavar="N", help="by default the version in use")
    client.add_bits(parser)
    flags.add_settings(parser, ["models"])


def run(arguments: argparse.Namespace) -> int:
    from foveate.importing import quantizing  # slow to import

    settings, name = flags.read_settings(arguments), arguments.name
    store, version = Store(settings.models), arguments.model_version
    store.check_holds(name, [version] if version else [])
    original = store.open(name, version or "")
    quantizing.check_suits(original)
    read = partial(examples.read, max_megapixels=settings.max_megapixels, bits=arguments.bits)
    with store.adding(name, new_version=True, based_on=original) as draft:
        calibrating, measuring = _draw(arguments.examples, read)
        copy = quantizing.write_copy(
            original, _again("Calibrating", calibrating, read), draft.folder
        )
        found = quantizing.compare(original, copy, _again("Measuring", measuring, read))
        print(f"On {found.pictures} pictures that the calibration did not see:")
        for output, verdict in found.verdicts.items():
            print(printable(f"  {output}: {verdict.text}"))
        before, after = found.milliseconds
        print(f"  a picture takes {after:.1f} ms of CPU time, against {before:.1f} ms before")
        if not all(verdict.passed for verdict in found.verdicts.values()):
            raise SetupError(f"The INT8 copy is too far from {name}, so nothing was stored.")
    print(how_to_use(name, draft.version, arguments.models))
    return 0


def _draw(path: Path, read: Reader) -> tuple[list[Path], list[Path]]:
    """A fixed draw of the pictures, of which a third calibrate and the others measure."""
    files = sorted(truth.read_pictures(path))
    random.Random(0).shuffle(files)  # so that both parts draw on every class's folder
    print(f"Reading the pictures in {printable(str(path))}", file=sys.stderr)
    usable = list(islice(_usable(files, read), _MOST_TO_CALIBRATE + _MOST_TO_MEASURE))
    if len(usable) < _FEWEST:
        raise SetupError(
            f"{path} has {len(usable)} different pictures that can be read. "
            f"Give at least {_FEWEST}, and a few hundred if you can."
        )
    cut = min(len(usable) // 3, _MOST_TO_CALIBRATE)
    return usable[:cut], usable[cut:]


def _usable(files: list[Path], read: Reader) -> Iterator[Path]:
    """A picture counts once, or a copy of one that calibrates could also measure."""
    seen = set()
    for file in with_progress(files, len(files)):
        try:
            digest = hashlib.sha256(read(file).tobytes()).digest()
        except SetupError as error:
            print(printable(f"foveate: skipping {error}"), file=sys.stderr)
            continue
        if digest not in seen:
            seen.add(digest)
            yield file


def _again(step: str, files: list[Path], read: Reader) -> Iterator[Pixels]:
    """Decodes the pictures anew, since a few hundred photos would fill the memory."""
    print(f"{step} on {len(files)} pictures", file=sys.stderr)
    yield from map(read, with_progress(files, len(files)))
