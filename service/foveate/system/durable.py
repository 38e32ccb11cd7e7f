"""Writes that take effect whole or not at all, and that survive a power cut.

A disk may store a rename before the bytes that it names. So the bytes are flushed first, and the
folder that holds the new name is flushed after the rename.
"""

import errno
import os
from pathlib import Path


def write_text(path: Path, text: str) -> None:
    """Replaces the file's contents. Two processes must not write one path at the same time."""
    draft = path.with_name(f".{path.name}")
    draft.write_text(text, "utf-8")
    rename(draft, path)


def rename(draft: Path, path: Path) -> None:
    """Gives a finished file, or a folder with all that it holds, its real name."""
    for each in (*draft.rglob("*"), draft):
        flush(each)
    draft.replace(path)
    flush(path.parent)


def flush(path: Path) -> None:
    """Waits until a file's bytes, or a folder's list of names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems can't flush a folder
            raise
    finally:
        os.close(descriptor)
