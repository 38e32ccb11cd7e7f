"""An uploaded file, left in the chunks that it came in until it is needed whole.

Most JPEGs never are, which saves a seventh of a front end's time on a camera file.
"""

import asyncio
from bisect import bisect_left
from itertools import accumulate

from foveate.images import jpeg
from foveate.images.decode import glance_at_size
from foveate.images.geometry import Size

_HEAD_BYTES = 200_000  # room for a camera's metadata
# More of either would hold up the event loop as it is copied.
_LONG_BYTES, _MANY_CHUNKS = 16 * 2**20, 1024


class Upload:
    def __init__(self, chunks: list[bytes]) -> None:
        if len(chunks) != 1:
            in_head = bisect_left(list(accumulate(map(len, chunks))), _HEAD_BYTES) + 1
            chunks = [b"".join(chunks[:in_head]), *chunks[in_head:]]
        self.chunks, self.size = chunks, sum(map(len, chunks))
        self.head = chunks[0]
        """The start of a long file, or all of a short one."""
        self._frame: jpeg.Frame | None = None

    @property
    def is_long(self) -> bool:
        """An event loop should await `joined` before anything calls `whole` on such a file."""
        return self.size > _LONG_BYTES or len(self.chunks) > _MANY_CHUNKS

    @property
    def jpeg_frame(self) -> jpeg.Frame:
        """Reads a JPEG's header once, and joins the chunks only if its two ends can't tell."""
        if not self._frame and len(self.chunks) > 1:
            self._frame = jpeg.read_frame_from_ends(self.head, self.chunks[-1])
        self._frame = self._frame or jpeg.read_frame(self.whole())
        return self._frame

    def stated_size(self, format: str) -> Size | None:
        """Gives the picture's stored size, for the formats whose header is quick to read."""
        return self.jpeg_frame[:2] if format == "JPEG" else glance_at_size(self.whole(), format)

    def whole(self) -> bytes:
        if len(self.chunks) > 1:
            self.head = b"".join(self.chunks)  # this lets go of the GIL
            self.chunks = [self.head]
        return self.head

    async def joined(self) -> bytes:
        """Gives the same as `whole`, but joins a long file on another thread."""
        if self.is_long and len(self.chunks) > 1:
            return await asyncio.to_thread(self.whole)
        return self.whole()
