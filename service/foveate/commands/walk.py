"""Finds the pictures that a command was given, one by one, so that work can start at once."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from foveate.commands import archives
from foveate.errors import SetupError
from foveate.system.folders import refuse_url

File = str | archives.Member
"""A path, or a file in an archive. `str` of either is its name in the results."""

STANDARD_INPUT = "-"
_MAX_LINE = 8192  # twice the longest path that Linux opens
_SUFFIXES = {
    f".{suffix}"
    for kind in (
        "jpg jpeg jpe jfif mpo",
        "png apng webp avif gif bmp",
        "heic heif hif jxl tif tiff",
        "pbm pgm ppm pnm",
    )
    for suffix in kind.split()
}


class Skipped:
    """Counts what a search passes over, `but` for the files that the command itself writes."""

    def __init__(self, but: Iterable[Path] = ()) -> None:
        self._unsaid = {path.resolve() for path in but}
        self._counts: Counter[str] = Counter()

    def add(self, real: Path | None, is_folder: bool) -> None:
        if real not in self._unsaid:
            self._counts["folder" if is_folder else "file"] += 1

    def report(self) -> None:
        counts = [counted(count, kind) for kind, count in sorted(self._counts.items())]
        if counts:
            message = f"skipped {' and '.join(counts)} (hidden, or not a picture by name or kind)"
            print(f"foveate: {message}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def named_like_a_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in _SUFFIXES


def pictures_in(paths: Iterable[str], skipped: Skipped | None = None) -> Iterator[File]:
    """Gives each file that is named, and what looks like a picture in a folder or an archive."""
    passed_over = skipped or Skipped()
    for path in paths:
        for name in _listed_paths() if path == STANDARD_INPUT else [path]:
            refuse_url(name)
            # Unlike Path.is_dir, this does not raise: a path that can't be read fails alone.
            if os.path.isdir(each := Path(name)):  # noqa: PTH112
                yield from _names_under(each, passed_over)
            elif archives.is_archive(name):
                yield from _pictures_packed_in(str(each), passed_over)
            else:
                yield str(each)


def pictures_under(root: Path, skipped: Skipped | None = None) -> Iterator[Path]:
    return map(Path, _names_under(root, skipped or Skipped()))


def _pictures_packed_in(archive: str, skipped: Skipped) -> Iterator[File]:
    try:
        for member in archives.members(archive):
            if member.fault or (named_like_a_picture(member.name) and not _is_hidden(member.name)):
                yield member
            else:
                skipped.add(None, is_folder=False)
    except PermissionError:
        yield archive
    except OSError as error:
        raise SetupError(f"Can't search {archive}: {error.strerror}") from None


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") and part.strip(".") for part in name.split("/"))


def _names_under(root: Path, skipped: Skipped) -> Iterator[str]:
    """Goes by name, and enters each real folder once. One that we may not list is itself given."""
    top = root.resolve()
    entered: set[Path] = set()

    def walk(folder: Path, real: Path) -> Iterator[str]:
        entered.add(real)
        try:
            entries = folders_and_pictures(folder, skipped)
        except PermissionError:
            yield str(folder)
            return
        except OSError as error:
            raise SetupError(f"Can't search {folder}: {error.strerror}") from None
        prefix = str(folder / "_")[:-1]  # joining texts takes a tenth of the time of Path's /
        for name, is_folder in entries:
            if not is_folder:
                yield prefix + name
                continue
            target = (real / name).resolve()
            leads_back = target != real / name and (
                _shows_in(top, target) or top.is_relative_to(target) or real.is_relative_to(target)
            )
            if not leads_back and target not in entered:
                yield from walk(folder / name, target)

    return walk(root, top)


def folders_and_pictures(folder: Path, skipped: Skipped) -> list[tuple[str, bool]]:
    """Lists a folder's subfolders and pictures by name, and says which are folders."""
    real, entries = folder.resolve(), []
    with os.scandir(folder) as listing:
        for entry in listing:
            is_folder = _is_folder(entry)
            if entry.name.startswith(".") or not (is_folder or _may_be_picture(entry)):
                skipped.add(real / entry.name, is_folder)
            else:
                entries.append((entry.name, is_folder))
    return sorted(entries)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that points at itself
        return False


def _may_be_picture(entry: os.DirEntry[str]) -> bool:
    """A FIFO or a device is no picture. An entry that can't be looked at is kept, to fail aloud."""
    if not named_like_a_picture(entry.name):
        return False
    try:
        return entry.is_file() or stat.S_ISREG(entry.stat().st_mode)
    except OSError:
        return True


def _shows_in(top: Path, folder: Path) -> bool:
    """Says whether a walk from `top` comes to `folder` under its real name."""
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
