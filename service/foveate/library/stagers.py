"""Child processes that read a long job's files into the stagings, so that Python's lock stays free.

Such a stager takes only plain files that a decoder claims. Its parent reads or refuses the rest.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import cast

from foveate import decoders
from foveate.errors import RequestError
from foveate.images import formats
from foveate.images.upload import Upload
from foveate.library import pictures, staging
from foveate.library.pictures import Item, Span
from foveate.library.staging import Staged, Staging
from foveate.system import processes
from foveate.system.allocator import aligned

_File = str | Span | None

log = logging.getLogger(__name__)


class Stagers:
    def __init__(self, count: int) -> None:
        """The children are killed when the calling thread ends."""
        self._children = [processes.spawn_connected(__name__) for _ in range(count)]
        self._idle = self._children.copy()

    def read(
        self, items: Sequence[Item], target: Staging, offered: list[str], max_bytes: int
    ) -> list[Staged | None]:
        """Reads as many of the first items as fill a batch, or none if every stager is busy."""
        if not (self._idle and any(files := [*map(_file_of, items)])):
            return []
        try:
            process, connection = child = self._idle.pop()
        except IndexError:  # another thread was quicker
            return []
        try:
            connection.send((files, offered, max_bytes))
            reduction.send_handle(connection, target.fd, process.pid)
            staged, end = connection.recv()
        except (EOFError, ConnectionError):
            death = processes.describe_exit(process.wait())
            log.warning("A process that reads files %s: going on without it", death)
            return []
        self._idle.append(child)
        target.start_at(end)
        return cast(list[Staged | None], staged)

    def close(self) -> None:
        for process, connection in self._children:
            process.kill()
            process.wait()
            connection.close()


def _file_of(item: Item) -> _File:
    source, box, _ = item
    if box or not isinstance(source, (str, Span, os.PathLike)):
        return None
    return source if isinstance(source, Span) else os.fspath(source)


def _answer(parent: Connection) -> None:
    files, offered, max_bytes = parent.recv()
    # This comes first, or the path /dev/fd/3 could lead to the staging and another file's bytes.
    plain = [file if _is_plain(file) else None for file in files]
    fd, end, bytes_read = reduction.recv_handle(parent), 0, 0
    staged: list[Staged | None] = []
    for file in plain:
        data = pictures.load(file, min(max_bytes, staging.SIZE)) if file else b""
        staged.append(each := _stage(data, offered, fd, end) if isinstance(data, bytes) else None)
        end += aligned(each.size) if each else 0
        if (bytes_read := bytes_read + pictures.size_of(data)) >= staging.BATCH_BYTES:
            break
    os.close(fd)
    parent.send((staged, end))


def _is_plain(file: _File) -> bool:
    """A pipe can be read only once, and the parent may have to read a file again."""
    return os.path.isfile(file) if isinstance(file, str) else bool(file)  # noqa: PTH113


def _stage(data: bytes, offered: list[str], fd: int, at: int) -> Staged | None:
    with suppress(RequestError):
        if choice := decoders.choose(offered, Upload([data]), formats.identify(data)):
            spec, claim = choice
            size = len(payload := b"".join(claim.payload))
            if at + size <= staging.SIZE and os.pwrite(fd, payload, at) == size:
                return Staged(spec.name, claim._replace(payload=()), at, size)
    return None


if __name__ == "__main__":
    with processes.connect_to_parent() as line, suppress(EOFError, ConnectionError):
        while True:
            _answer(line)
