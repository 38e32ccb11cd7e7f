"""Request bodies that come compressed."""

import asyncio
import zlib
from collections.abc import AsyncIterator

from foveate.errors import MalformedBody, UnsupportedMedia

_ENCODINGS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_PIECE_BYTES = 256 * 1024


async def inflate(chunks: AsyncIterator[bytes], encoding: str) -> AsyncIterator[bytes]:
    """Yields small pieces, so that the reader can stop a small body that grows without end."""
    if encoding not in _ENCODINGS:
        raise UnsupportedMedia(
            f"The Content-Encoding {encoding[:40]!r} is not supported. Use gzip, deflate or none."
        )
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        async for chunk in chunks:
            piece = b""
            while chunk or (piece and not stream.eof):
                if stream.eof:  # gzip may have several members, as after `cat a.gz b.gz`
                    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
                if piece := stream.decompress(chunk, _PIECE_BYTES):
                    yield piece
                chunk = stream.unused_data if stream.eof else stream.unconsumed_tail
                await asyncio.sleep(0)
    except zlib.error as error:
        raise MalformedBody(f"The body is not valid {encoding} data: {error}.") from None
    if not stream.eof:
        raise MalformedBody(f"The {encoding} data is cut off.")
