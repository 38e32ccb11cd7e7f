"""Joins a decoder's sources in kernels/ into one text, for NVRTC or for the tests' C++ compiler."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

OPTIONS = ("--std=c++17",)


def join(namespace: Mapping[str, object], parts: Iterable[str], threads: bool = True) -> str:
    """Makes one text, because CuPy's cache would not notice a change in an included file.

    Each integer in `namespace` that is named in capitals becomes a constant in the kernels.
    A build for the host sets `threads` to False, and brings its own threads.cuh.
    """
    lines = [
        f"[[maybe_unused]] constexpr int {name} = {value};"
        for name, value in namespace.items()
        if isinstance(value, int) and name.isupper()
    ]
    for part in [*["common/threads.cuh"] * threads, "common/loops.cuh", *parts]:
        lines += [f'#line 1 "{part}"', (files("foveate") / "kernels" / part).read_text("utf-8")]
    return "\n".join(lines)


class Launch(NamedTuple):
    kernel: str
    threads: int
    blocks: int = 1
    """The thread blocks for each picture."""


FETCH = Launch("fetch", threads=512, blocks=4)


@dataclass(frozen=True, eq=False)
class Program:
    """Kernels that each take an array of the `Job` in kernels/common/job.cuh."""

    constants: Mapping[str, object]
    parts: tuple[str, ...]
    launches: tuple[Launch, ...]

    @property
    def kernels(self) -> list[str]:
        return [launch.kernel for launch in self.launches]

    def source(self, threads: bool = True) -> str:
        constants = {"FETCH_THREADS": FETCH.threads, **self.constants}
        return join(constants, ["common/job.cuh", *self.parts], threads)
