"""Threads for the GPU work that has to wait, so that the loop's thread never does."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from cupy.cuda import runtime

from foveate.backends.cuda import capture

Result = TypeVar("Result")


class Helpers:
    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        def run() -> Result:
            with capture.shared():
                runtime.setDevice(0)  # a new thread has no CUDA context yet
                return work(*arguments)

        return self._threads.submit(run)
