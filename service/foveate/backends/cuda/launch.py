"""A kernel's launch as plain data, so that it can be prepared before it is queued."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cupy

from foveate.backends.cuda.kernels import kernel
from foveate.system.cores import cpu_quota


class Launch(NamedTuple):
    file: str
    name: str
    grid: tuple[int, ...]
    threads: int
    arguments: tuple[object, ...]

    def enqueue(self, stream: Any) -> None:
        kernel(self.file, self.name)(self.grid, (self.threads,), self.arguments, stream=stream)


def compile_all(launches: Iterable[Launch]) -> None:
    """Compiles their kernels side by side, which shortens a first start."""
    names = {(launch.file, launch.name) for launch in launches}
    with ThreadPoolExecutor(
        cpu_quota(), initializer=lambda: cupy.cuda.runtime.setDevice(0)
    ) as pool:
        list(pool.map(lambda name: kernel(*name), names))
