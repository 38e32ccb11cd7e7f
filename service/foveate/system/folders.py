"""Listing a folder, and taking turns at one that several processes write to."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foveate.errors import SetupError

_LOCK = ".lock"


def refuse_url(path: Path | str) -> None:
    """Raises SetupError for a URL in place of a path. pathlib turns its `://` into `:/`."""
    if url := re.fullmatch(r"([a-z][a-z0-9+]+):/+(.*)", str(path)):
        raise SetupError(
            f"{url[1]}://{url[2]} is a URL, but foveate reads only local files. "
            "Download or mount it, and give its path."
        )


def entries(folder: Path) -> list[str]:
    """The names in a folder, sorted. What can't be listed has none."""
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def mode_of(path: Path) -> int:
    """The file's mode, or 0 if it is out of reach. pathlib's own tests may raise there."""
    try:
        return path.stat().st_mode
    except OSError:
        return 0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder's lock, and makes the folder if need be. A holder that dies frees it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(0, "It is not a folder") from None
    with (folder / _LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_locked(folder: Path) -> bool:
    """Whether any process is inside `locked` for this folder."""
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
