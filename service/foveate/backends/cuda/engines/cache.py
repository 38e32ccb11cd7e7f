"""Engines on disk. An entry is either whole and checked, or a remembered failure."""

import json
import logging
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from foveate.errors import ModelError, SetupError
from foveate.folders import locked

REFERENCE = "reference.npz"
_INDEX, _FAILURE = "index.json", "failure.txt"

log = logging.getLogger(__name__)


class TransientBuildError(ModelError):
    """A build failed for a reason that may be gone next time, such as a lack of memory."""


class EngineCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def obtain(self, key: str, build: Callable[[Path], None]) -> Path:
        """The entry's folder. `build` fills an empty one, or raises ModelError."""
        entry = self._folder / key
        try:
            if not _intact(entry):  # a whole entry serves from a read-only disk too
                with locked(yard := self._folder / ".building" / key):
                    self._fill(entry, yard / "draft", build)
        except OSError as error:
            cause = error.strerror or error
            raise SetupError(f"Can't write engines to {self._folder}: {cause}") from None
        if (entry / _FAILURE).exists():
            raise ModelError(f"{(entry / _FAILURE).read_text()} (delete {entry} to try again)")
        return entry

    def discard(self, key: str) -> None:
        shutil.rmtree(self._folder / key, ignore_errors=True)

    def _fill(self, entry: Path, draft: Path, build: Callable[[Path], None]) -> None:
        if _intact(entry):  # another process built it while we waited
            return
        if entry.exists():
            log.warning("%s is damaged or from elsewhere: building it again", entry)
            shutil.rmtree(entry)
        shutil.rmtree(draft, ignore_errors=True)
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
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _index(entry: Path, key: str) -> str:
    files = sorted(path for path in entry.iterdir() if path.name != _INDEX)
    return json.dumps({"key": key, "crc32": {f.name: zlib.crc32(f.read_bytes()) for f in files}})


def _intact(entry: Path) -> bool:
    try:
        return (entry / _INDEX).read_bytes() == _index(entry, entry.name).encode()
    except OSError:
        return False
