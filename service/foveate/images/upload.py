"""An uploaded file, left in the chunks that it came in until it is needed whole.

Most JPEGs never are, which saves a seventh of a front end's time on a camera file.
"""

import asyncio
from bisect import bisect_left
from functools import partial
from itertools import accumulate

from foveate.images import jpeg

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

    def glance_at_jpeg(self) -> jpeg.Frame | None:
        """A JPEG's frame, or None if the chunks must be joined to read it."""
        if len(self.chunks) == 1:
            return jpeg.read_frame(self.head)
        if len(self.chunks) > _MANY_CHUNKS or self.size > _LONG_BYTES:
            return None
        return jpeg.read_frame_from_ends(self.head, self.chunks[-1])

    async def whole(self) -> bytes:
        if len(self.chunks) > 1:
            join = partial(b"".join, self.chunks)  # it lets go of the GIL
            self.head = await asyncio.to_thread(join) if self.size > _LONG_BYTES else join()
            self.chunks = [self.head]
        return self.head
