"""Finds the pictures that a command was given, one by one, so that work can start at once."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from foveate.errors import SetupError

STANDARD_INPUT = "-"
_MAX_LINE = 8192  # twice the longest path that Linux opens
_SUFFIXES = {
    f".{suffix}"
    for kind in (
        "jpg jpeg jpe jfif mpo",
        "png apng webp avif gif bmp",
        "heic heif hif tif tiff",
        "pbm pgm ppm pnm",
    )
    for suffix in kind.split()
}


def named_like_a_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _SUFFIXES


def pictures_in(paths: Iterable[str]) -> Iterator[Path]:
    """A file that is named is always given. In a folder, only what looks like a picture is."""
    for path in paths:
        for name in _listed_paths() if path == STANDARD_INPUT else [path]:
            # Unlike Path.is_dir, this does not raise: a path that can't be read fails alone.
            if os.path.isdir(each := Path(name)):  # noqa: PTH112
                yield from pictures_under(each)
            else:
                yield each


def pictures_under(root: Path) -> Iterator[Path]:
    """In order of name, and each real folder once. One that can't be listed is itself given."""
    top = root.resolve()
    entered: set[Path] = set()

    def walk(folder: Path, real: Path) -> Iterator[Path]:
        entered.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield folder
            return
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if not _is_folder(entry):
                if named_like_a_picture(entry.name):
                    yield folder / entry.name
                continue
            target = (real / entry.name).resolve()
            leads_back = entry.is_symlink() and (
                _shows_in(top, target) or top.is_relative_to(target) or real.is_relative_to(target)
            )
            if not leads_back and target not in entered:
                yield from walk(folder / entry.name, target)

    return walk(root, top)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that points at itself
        return False


def _shows_in(top: Path, folder: Path) -> bool:
    """Whether a walk from `top` comes to `folder` under its real name."""
    return folder.is_relative_to(top) and not any(
        part.startswith(".") for part in folder.relative_to(top).parts
    )


def _listed_paths() -> Iterator[str]:
    # Not sys.stdin: Python aborts at exit if another thread is waiting on that.
    with open(
        sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False
    ) as lines:
        while line := lines.readline(_MAX_LINE):
            if "\0" in line or len(line) == _MAX_LINE:
                raise SetupError("Standard input must be UTF-8 text with one path on each line.")
            if line.strip():
                yield line.removesuffix("\n")
