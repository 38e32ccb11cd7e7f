"""Engines on disk. An entry is either whole and checked, or a remembered failure.

Whoever reads an entry holds a shared lock on its index, and eviction passes over what is locked.
"""

import fcntl
import json
import logging
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from foveate.errors import ModelError, SetupError
from foveate.system.folders import locked

REFERENCE = "reference.npz"
_INDEX, _FAILURE, _BUILDING, _DRAFT = "index.json", "failure.txt", ".building", "draft"

log = logging.getLogger(__name__)


class TransientBuildError(ModelError):
    """A build failed for a reason that may be gone next time, such as a lack of memory."""


class EngineCache:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def holds(self, key: str) -> bool:
        return (self._folder / key / _INDEX).exists()

    @contextmanager
    def use(self, key: str, build: Callable[[Path], None]) -> Iterator[Path]:
        """Gives the entry's folder. If there is none, `build` fills one or raises ModelError."""
        entry = self._folder / key
        with ExitStack() as locks:
            try:
                if not _lock_if_intact(entry, locks):  # a whole one serves from a read-only disk
                    with locked(yard := self._folder / _BUILDING / key):
                        if not _lock_if_intact(entry, locks):  # or it was built while we waited
                            _fill(entry, yard / _DRAFT, build, locks)
            except OSError as error:
                cause = error.strerror or error
                raise SetupError(f"Can't write engines to {self._folder}: {cause}") from None
            with suppress(OSError):
                os.utime(entry)
            self._evict()
            if (entry / _FAILURE).exists():
                raise ModelError(f"{(entry / _FAILURE).read_text()} (delete {entry} to try again)")
            yield entry

    def discard(self, key: str) -> None:
        shutil.rmtree(self._folder / key, ignore_errors=True)

    def _evict(self) -> None:
        entries = []
        with suppress(OSError):  # another service is evicting too
            for draft in self._folder.glob(f"{_BUILDING}/*/{_DRAFT}"):  # of a service that ended
                _delete_unless_locked(draft, draft.with_name(".lock"))
            for entry in (index.parent for index in self._folder.glob(f"*/{_INDEX}")):
                size = sum(file.stat().st_size for file in entry.iterdir())
                entries.append((entry.stat().st_mtime, size, entry))
        excess = sum(size for _, size, _ in entries) - self._max_bytes
        for _, size, entry in sorted(entries):
            if excess > 0 and _delete_unless_locked(entry, entry / _INDEX):
                log.info("Deleted %s to keep the engine cache within --cache-mib", entry)
                excess -= size


def _fill(entry: Path, draft: Path, build: Callable[[Path], None], locks: ExitStack) -> None:
    if entry.exists():
        log.warning("%s is damaged or from elsewhere: building it again", entry)
    for leftover in (entry, draft):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        try:
            build(draft)
        except TransientBuildError:
            raise
        except ModelError as error:
            for path in draft.iterdir():
                path.unlink()
            (draft / _FAILURE).write_text(str(error))
        (draft / _INDEX).write_text(_index(draft, entry.name))
        fcntl.flock(locks.enter_context((draft / _INDEX).open("rb")), fcntl.LOCK_SH)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _index(entry: Path, key: str) -> str:
    files = sorted(path for path in entry.iterdir() if path.name != _INDEX)
    return json.dumps({"key": key, "crc32": {f.name: zlib.crc32(f.read_bytes()) for f in files}})


def _lock_if_intact(entry: Path, locks: ExitStack) -> bool:
    with suppress(OSError), ExitStack() as lock:
        index = lock.enter_context((entry / _INDEX).open("rb"))
        with suppress(OSError):  # some read-only volumes have no locks, and need none
            fcntl.flock(index, fcntl.LOCK_SH)
        if index.read() == _index(entry, entry.name).encode():
            locks.push(lock.pop_all())
            return True
    return False


def _delete_unless_locked(folder: Path, lock: Path) -> bool:
    with suppress(OSError), lock.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
        return True
    return False
