"""Lists and reads the files in a tar or a zip, without unpacking it."""

import functools
import gzip
import os
import posixpath
import re
import tarfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self, cast

from foveate.settings import MIB

_COMPRESSED = (".tar.gz", ".tgz")
_SUFFIXES = (".tar", ".zip", *_COMPRESSED)
_MAX_BYTES = 1024 * MIB  # a few megabytes of an archive can unpack to far more
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError,
    KeyError, RuntimeError,  # a link that leads nowhere; a password, or an unknown compression
)  # fmt: skip
_BLOCK = tarfile.BLOCKSIZE
_PAX_CHANGES_THE_FILE = re.compile(rb" (path=|size=|GNU\.sparse)")
_reading = threading.Lock()


class Unreadable(OSError):
    """The archive itself is at fault, so the same read would fail on any other day."""

    @classmethod
    def because(cls, reason: object) -> Self:
        return cls(0, f"The archive can't be read: {reason}")


@dataclass(slots=True)
class Member:
    """A file in an archive. It holds no bytes and no open file, so a job can list many ahead."""

    archive: str
    name: str
    size: int = 0
    place: int | None = None
    """Its number in a zip, or its bytes' offset in a tar. A link in a tar has none."""
    fault: str | None = None
    """Why the archive can't be listed any further. This member then stands for all the rest."""

    def __str__(self) -> str:
        inside = posixpath.normpath(f"/{self.name}").lstrip("/")
        return f"{self.archive}/{inside}" if inside else self.archive

    @property
    def offset(self) -> int | None:
        """Says where its bytes lie in the archive's file, if they lie there as they are."""
        return self.place if self.archive.lower().endswith(".tar") else None

    def read(self, size: int = -1, /) -> bytes:
        """Reads from the start of the file, each time that it is called."""
        if not size:
            return b""
        if self.fault or self.size > _MAX_BYTES:
            raise Unreadable.because(
                self.fault or f"this file has more than {_MAX_BYTES // MIB:,} MiB"
            )
        try:
            with _reading:
                return _reader(self.archive).read(self)[: size if size > 0 else None]
        except _DAMAGE as error:
            raise Unreadable.because(error) from None


def is_archive(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES) and os.path.isfile(path)  # noqa: PTH113


def members(archive: str) -> Iterator[Member]:
    """Gives all but the folders, in the archive's own order."""
    _reader.cache_clear()  # the archive may have been replaced since it was last read
    try:
        yield from _zip_members(archive) if _is_zip(archive) else _tar_members(archive)
    except _DAMAGE as error:
        yield Member(archive, "", fault=f"it is cut off or damaged ({error})")


def _is_zip(archive: str) -> bool:
    return archive.lower().endswith(".zip")


def _zip_members(archive: str) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as opened:
        listed = opened.infolist()
    for number, each in enumerate(listed):
        if not each.is_dir():
            yield Member(archive, each.filename, each.file_size, number)


def _open_tar(archive: str) -> BinaryIO:
    if archive.lower().endswith(_COMPRESSED):
        return cast(BinaryIO, gzip.open(archive, "rb"))
    return open(archive, "rb", 8 * MIB)  # noqa: PTH123  # each system call gives up Python's lock


def _tar_members(archive: str) -> Iterator[Member]:
    """Reads a plain file's header itself, in a seventh of the time. tarfile reads the rest."""
    with _open_tar(archive) as file, tarfile.TarFile(fileobj=file) as tar:
        offset, unchecked = 0, None
        while True:
            file.seek(offset)
            if len(header := file.read(_BLOCK)) < _BLOCK:
                raise EOFError("it has no end marker")
            if unchecked:  # its bytes are all there, since a header follows them
                yield unchecked
            if not any(header):
                return
            unchecked, offset = _plain_member(archive, file, header) or _any_member(
                archive, tar, offset
            )


def _plain_member(archive: str, file: BinaryIO, header: bytes) -> tuple[Member, int] | None:
    """Gives a file with a short name and where the next header starts, or else None."""
    if header[156:157] == tarfile.XHDTYPE:  # most say no more than the time to the microsecond
        if _size(header) > _BLOCK or _PAX_CHANGES_THE_FILE.search(file.read(_BLOCK)):
            return None
        header = file.read(_BLOCK)
    kind, prefix, size_start = header[156:157], header[345:346], header[124:125]
    if kind != tarfile.REGTYPE or prefix != b"\0" or not size_start.isdigit():
        return None
    # The low half of an Adler-32 is the bytes' sum plus 1. The checksum counts itself as spaces.
    total = (zlib.adler32(header[:148] + b" " * 8 + header[156:]) & 0xFFFF) - 1
    if header[148:154] != b"%06o" % total:
        return None
    name, size, start = os.fsdecode(header[:100].partition(b"\0")[0]), _size(header), file.tell()
    return Member(archive, name, size, start), start + size + -size % _BLOCK


def _size(header: bytes) -> int:
    return int(header[124:136].strip(b"\0 "), 8)


def _any_member(archive: str, tar: tarfile.TarFile, offset: int) -> tuple[Member | None, int]:
    tar.fileobj.seek(offset)
    info = tarfile.TarInfo.fromtarfile(tar)
    if info.size < 0:  # the listing would go back, and never end
        raise ValueError("a file in it has a negative size")
    place = info.offset_data if info.isreg() and not info.issparse() else None
    is_file = info.isreg() or info.islnk() or info.issym()
    return Member(archive, info.name, info.size, place) if is_file else None, tar.offset


class _ZipReader:
    def __init__(self, archive: str) -> None:
        self._zip = zipfile.ZipFile(archive)

    def read(self, member: Member) -> bytes:
        with self._zip.open(self._zip.infolist()[member.place or 0]) as file:
            return file.read(member.size)


class _TarReader:
    def __init__(self, archive: str) -> None:
        self._file = _open_tar(archive)
        weakref.finalize(self, self._file.close)
        self._tar = tarfile.TarFile(fileobj=self._file)

    def read(self, member: Member) -> bytes:
        if member.place is not None:
            self._file.seek(member.place)
            return self._file.read(member.size)
        if not (linked := self._tar.extractfile(member.name)):
            raise ValueError("this link does not lead to a file")
        return linked.read(_MAX_BYTES)


@functools.lru_cache(maxsize=1)
def _reader(archive: str) -> _ZipReader | _TarReader:
    return _ZipReader(archive) if _is_zip(archive) else _TarReader(archive)
