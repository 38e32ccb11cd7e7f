"""Replies that wait in memory, because their client reads them slowly or not at all."""

import asyncio
import fcntl
import sys
import termios

from foveate.api.stalls import CHECKS_PER_TIMEOUT, ReadProgress
from foveate.serving.admission import Admission
from foveate.system.heap import Trimmer

_trimmer = Trimmer()


class UnsentReply:
    """Counts what one socket has not taken against `queue_mib`, and drops it if nobody reads."""

    def __init__(self, admission: Admission, socket: asyncio.Transport) -> None:
        self.gone = asyncio.Event()
        """It is set while no reply waits."""
        self.gone.set()
        self._admission = admission
        self._socket = socket
        self._size = 0
        self._timer: asyncio.TimerHandle | None = None
        socket.set_write_buffer_limits(0)  # it then reports its first waiting byte, and its last

    def hold(self) -> None:
        """Call this when the socket stops taking bytes. A reply's memory is freed only whole."""
        self.gone.clear()
        self._size = self._socket.get_write_buffer_size()
        self._admission.free_bytes -= self._size
        self._check(ReadProgress())

    def release(self) -> None:
        """Call this when the socket has taken everything, or has closed."""
        if self._timer:
            self._timer.cancel()
        self._admission.free_bytes += self._size
        self._size, self._timer = 0, None
        self.gone.set()

    def _check(self, progress: ReadProgress) -> None:
        if progress.has_stalled(self._count_unread()):
            self._socket.abort()
            _trimmer.trim_soon()
        else:
            pause = self._admission.settings.request_timeout / CHECKS_PER_TIMEOUT
            self._timer = self._admission.loop.call_later(pause, self._check, progress)

    def _count_unread(self) -> int:
        """The kernel takes more only after a megabyte has gone, so its own queue counts too."""
        descriptor = self._socket.get_extra_info("socket").fileno()
        in_kernel = fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
        return self._socket.get_write_buffer_size() + int.from_bytes(in_kernel, sys.byteorder)
