"""Prints what foveate needs with the given extras, as lines for `pip install -r`.

The Dockerfile installs from this list, so that its layer of several gigabytes outlasts any edit
that changes no dependency.
"""

import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]


def expanded(requirements: Iterable[str]) -> Iterator[str]:
    """Replaces each of foveate's own extras with what it brings."""
    for requirement in requirements:
        if own := re.fullmatch(r"foveate\[(.*)\]", requirement):
            for extra in own[1].split(","):
                yield from expanded(PROJECT["optional-dependencies"][extra.strip()])
        else:
            yield requirement


print(*expanded([*PROJECT["dependencies"], f"foveate[{sys.argv[1]}]"]), sep="\n")
