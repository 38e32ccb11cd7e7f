"""Keeps all other work off the GPU while a CUDA graph is captured.

Any thread's CUDA calls can spoil a capture, so these locks are for the whole process.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

opening = threading.Lock()
"""Held while a model or the decoders are put on the GPU. Only its holder captures.

That work can't use `shared`, since it captures, or waits for other threads that share.
"""
_changed = threading.Condition()
_sharers: list[int] = []
_capturing = threading.Lock()


@contextmanager
def shared() -> Iterator[None]:
    """Surrounds any work on the GPU. It waits for a capture, unless this thread shares already."""
    thread = threading.get_ident()
    with _changed:
        while _capturing.locked() and thread not in _sharers:
            _changed.wait()
        _sharers.append(thread)
    try:
        yield
    finally:
        with _changed:
            _sharers.remove(thread)
            if _capturing.locked():
                _changed.notify_all()


@contextmanager
def alone() -> Iterator[None]:
    """Surrounds a capture. It waits until no thread shares, and lets none in meanwhile."""
    try:
        with _capturing:
            with _changed:
                _changed.wait_for(lambda: not _sharers)
            yield
    finally:
        with _changed:
            _changed.notify_all()
