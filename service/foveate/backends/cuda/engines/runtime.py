"""Hides the differences between TensorRT 10, TensorRT 11 and TensorRT-RTX."""

import collections
import functools
import importlib
import logging
import re
import sys
from pathlib import Path
from typing import Any

STANDARD, RTX = "tensorrt", "tensorrt-rtx"
SCARCITY = re.compile("memory|workspace|alloc|resource temporarily|no space", re.IGNORECASE)
"""Finds the words in which a library complains of too little room."""
_TURING = 75
_ERRORS_KEPT = 3  # the last one often only follows from the others
_KERNEL_CACHES_KEPT = 32  # enough for eight models at four batch sizes

log = logging.getLogger(__name__)


def module_of(name: str) -> str:
    return name.replace("-", "_")


class Runtime:
    """One TensorRT library, imported only once it has been chosen. Raises ImportError."""

    def __init__(self, name: str) -> None:
        self.trt: Any = importlib.import_module(module_of(name))
        self.name = name
        self.title = f"{name} {self.trt.__version__}"
        self.is_rtx = name == RTX
        # 10 needs the flag and 11 has moved its bit, so it is asked for by name.
        self.network_flags = 1 << int(self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self._errors: collections.deque[str] = collections.deque(maxlen=_ERRORS_KEPT)
        self.lacked_memory = False
        """It is set once the library complains of memory, even if it then finds another way."""
        self._kernel_caches: dict[tuple[str, int], Any] = {}  # the last used comes last
        self.logger = self.implement("ILogger", log=self._log)

    def implement(self, interface: str, **methods: object) -> Any:
        """An instance of one of the library's abstract classes, with these methods."""
        return type(interface, (getattr(self.trt, interface),), methods)()

    def explain_failure(self) -> str:
        """TensorRT returns None or False on failure, and tells the cause only to its logger."""
        errors = list(self._errors)
        self._errors.clear()
        return "; ".join(errors) or "no cause given"

    def workspace(self, free: int, total: int) -> int:
        """Gives the bytes that one layer may use.

        TensorRT times its kernels on the GPU, so half is left to the models being served.
        TensorRT-RTX builds on the CPU, so its engine need only fit the card.
        """
        return total if self.is_rtx else free // 2

    def aim(self, config: Any, compute_capability: int) -> None:
        """TensorRT builds for the GPU that it finds, and TensorRT-RTX for all but Turing."""
        if self.is_rtx and compute_capability == _TURING:
            config.num_compute_capabilities = 1
            config.set_compute_capability(self.trt.ComputeCapability.SM75, 0)

    def open_kernels(self, config: Any, saved: Path) -> Any:
        """TensorRT-RTX leaks whenever it reads kernels, so a model's versions share one cache.

        Their files hold stray addresses, and are alike only in length. A false match is harmless,
        since the library looks each kernel up, and compiles what it does not find.
        """
        caches, key = self._kernel_caches, (saved.name, saved.stat().st_size)
        if (cache := caches.pop(key, None)) is None:
            cache = config.create_runtime_cache()
            cache.deserialize(saved.read_bytes())
        caches[key] = cache
        if len(caches) > _KERNEL_CACHES_KEPT:
            del caches[next(iter(caches))]
        return cache

    def _log(self, severity: Any, message: str) -> None:
        level, levels = int(severity), self.trt.ILogger
        if is_error := level <= int(levels.ERROR):
            self._errors.append(message)
        # An error that follows from a lack of memory may not name it, but a warning does.
        is_scarcity = level <= int(levels.WARNING) and bool(SCARCITY.search(message))
        self.lacked_memory |= is_scarcity
        if is_error or is_scarcity:
            log.warning("TensorRT: %s", message)


@functools.cache  # a library keeps the first logger that it is given
def open_runtime(name: str) -> Runtime:
    return Runtime(name)


class Compiler:
    """Makes an engine's context. TensorRT-RTX compiles its kernels then, and can save them."""

    def __init__(self, runtime: Runtime, engine: Any, saved_kernels: Path) -> None:
        self._engine = engine
        self._path = saved_kernels
        self._config = engine.create_runtime_config()
        self._config.set_execution_context_allocation_strategy(
            runtime.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        self._cache = None
        if runtime.is_rtx:
            if saved_kernels.exists():
                self._cache = runtime.open_kernels(self._config, saved_kernels)
            else:
                self._cache = self._config.create_runtime_cache()
            self._config.set_runtime_cache(self._cache)

    def create_context(self) -> Any:
        return self._engine.create_execution_context(self._config)

    def save(self) -> None:
        if self._cache is not None:
            self._path.write_bytes(self._cache.serialize())


if __name__ == "__main__":  # how `libraries` tries an import
    print(*(open_runtime(name).title for name in sys.argv[1:]), sep="\n")
