"""TensorRT 10, TensorRT 11 and TensorRT-RTX behind one face. All that differs is here."""

import functools
import importlib
import importlib.util
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)


class Runtime:
    """One TensorRT library, imported only once it has been chosen. Raises ImportError."""

    def __init__(self, name: str) -> None:
        self.trt: Any = importlib.import_module(name.replace("-", "_"))
        self.name = name
        self.title = f"{name} {self.trt.__version__}"
        self.is_rtx = name == "tensorrt-rtx"
        self.no_plugins = "TensorRT-RTX takes no plugins" if self.is_rtx else None
        self.slow_on_three_channels = self.is_rtx
        # 10 needs the flag and 11 has moved its bit, so it is asked for by name.
        self.network_flags = 1 << int(self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self.last_error = "no cause given"
        """TensorRT returns None or False on failure, and tells the cause only to its logger."""
        self.logger = self.implement("ILogger", log=self._log)

    def implement(self, interface: str, **methods: object) -> Any:
        """An instance of one of the library's abstract classes, with these methods."""
        return type(interface, (getattr(self.trt, interface),), methods)()

    @contextmanager
    def timing_cache(self, config: Any, path: Path) -> Iterator[None]:
        """Lets one build reuse the kernel timings of the last. TensorRT-RTX times nothing."""
        if self.is_rtx:
            yield
            return
        cache = config.create_timing_cache(path.read_bytes() if path.exists() else b"")
        config.set_timing_cache(cache, False)
        yield
        path.write_bytes(config.get_timing_cache().serialize())

    def _log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(self.trt.ILogger.ERROR):
            self.last_error = message
            log.warning("TensorRT: %s", message)


@functools.cache  # a library keeps the first logger that it is given
def open_runtime(name: str) -> Runtime:
    return Runtime(name)


def choose_runtime() -> Runtime:
    return open_runtime("tensorrt-rtx" if importlib.util.find_spec("tensorrt_rtx") else "tensorrt")


class Compiler:
    """Makes an engine's context. TensorRT-RTX compiles its kernels then, and can save them."""

    def __init__(self, runtime: Runtime, engine: Any, saved_kernels: Path) -> None:
        self._engine = engine
        self._path = saved_kernels
        self._config = engine.create_runtime_config()
        self._config.set_execution_context_allocation_strategy(
            runtime.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        self._cache = self._config.create_runtime_cache() if runtime.is_rtx else None
        if self._cache is not None:
            if saved_kernels.exists():
                self._cache.deserialize(saved_kernels.read_bytes())
            self._config.set_runtime_cache(self._cache)

    def create_context(self) -> Any:
        return self._engine.create_execution_context(self._config)

    def save(self) -> None:
        if self._cache is not None:
            self._path.write_bytes(self._cache.serialize())
