"""Hidden folders in the models folder, where a model is written or deleted out of sight."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from foveate.system.folders import is_locked, locked

_PREFIX = ".draft-"


@dataclass
class Draft:
    """A version that is being written, which no reader of the store can see yet."""

    folder: Path
    version: str = ""
    """The number that it got, once it has been stored."""


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder, whose lock tells other writers that it is still in use."""
    with (
        tempfile.TemporaryDirectory(
            prefix=_PREFIX,
            dir=folder,
            ignore_cleanup_errors=True,  # another writer may sweep it up first
        ) as scratch,
        locked(Path(scratch)),
    ):
        yield Path(scratch)


def sweep(folder: Path) -> None:
    """Deletes the hidden folders whose writers were killed."""
    for scratch in folder.glob(f"{_PREFIX}*"):
        if not is_locked(scratch):
            shutil.rmtree(scratch, ignore_errors=True)


def discard(path: Path) -> None:
    """Deletes a model. A link goes, and what it leads to stays. A folder vanishes in one step."""
    if path.is_symlink():
        path.unlink()
    else:
        shutil.rmtree(path.rename(path.with_name(f"{_PREFIX}{uuid.uuid4().hex}")))
