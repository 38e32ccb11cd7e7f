"""What standard TensorRT has measured of its kernels, kept from one build to the next.

A new version of a model has the same layers, so its build then measures nothing again.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from foveate.system.folders import locked


class TimingCache:
    """Reads and writes the timings of one GPU and one version of TensorRT."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._cache: Any = None

    def attach(self, config: Any) -> None:
        """Starts afresh if there is no file, or if TensorRT refuses it."""
        saved = b""
        with suppress(OSError):
            saved = self._file.read_bytes()
        for data in (saved, b""):
            self._cache = config.create_timing_cache(data)  # it must outlive the build
            if self._cache and config.set_timing_cache(self._cache, ignore_mismatch=False):
                return

    def save(self) -> None:
        """Replaces the file at once, since another builder may be reading it."""
        if self._cache:
            with suppress(OSError), locked(self._file.parent):  # the engine is good without it
                draft = self._file.with_suffix(".draft")
                draft.write_bytes(self._cache.serialize())
                draft.replace(self._file)
