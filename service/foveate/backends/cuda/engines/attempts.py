"""The ways to build a model, from the fastest down, and what to say when one gives way."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from foveate.backends.cuda.engines.libraries import OWN_KERNELS, Library, Preference
from foveate.errors import ModelError, SetupError
from foveate.repository.manifest import Precision, StoredPrecision

Opened = TypeVar("Opened")
Fallbacks = dict[str, str]
_PLUGINS = {"auto": (True, False), "plugin": (True,), "native": (False,)}


class Attempt(NamedTuple):
    library: Library
    precision: Precision
    plugin: bool
    """Whether the InstanceNorm is ours."""


class Attempts(Generic[Opened]):
    """Tries each library in turn: FP16 before FP32, and our InstanceNorm before its own.

    Failures are kept as text: an exception's traceback would hold on to the GPU's memory.
    """

    def __init__(
        self, precision: StoredPrecision, instance_norm: str, open: Callable[[Attempt], Opened]
    ) -> None:
        self._precisions: list[Precision] = ["fp16", "fp32"] if precision == "fp16" else ["fp32"]
        self._quantized = precision == "int8"
        self._instance_norm = instance_norm
        self._open = open

    def first_that_works(self, choice: Preference) -> tuple[Opened, Fallbacks]:
        """Also says what gave way. If nothing works, a ModelError has each library's cause."""
        failures: list[str] = []
        for library in choice.libraries:
            try:
                opened, fallbacks = self._on(library)
            except ModelError as error:
                failures.append(f"{library.title} failed: {str(error).rstrip('.')}.")
                continue
            if failures:
                fallbacks["runtime"] = f"Using {library.title}, since {failures[0]}"
            if self._quantized:
                fallbacks["precision"] = "Using FP32, since INT8 is for CPUs: serve the original"
            return opened, fallbacks
        raise ModelError(" ".join([*failures, choice.advice]).strip())

    def _on(self, library: Library) -> tuple[Opened, Fallbacks]:
        if library == OWN_KERNELS:
            try:
                return self._open(Attempt(library, "fp16", plugin=True)), {}
            except SetupError as error:  # a read-only cache may hold a later attempt
                raise ModelError(str(error)) from None
        asked, fallbacks = self._instance_norm, {}
        if asked != "native" and library.no_plugins:
            if asked == "plugin":
                raise ModelError(f'instance_norm is "plugin", but {library.no_plugins}')
            fallbacks["instance_norm"] = f"{library.no_plugins}: using its own InstanceNorm"
            asked = "native"
        for precision in self._precisions:
            for plugin in _PLUGINS[asked]:
                try:
                    opened = self._open(Attempt(library, precision, plugin))
                except SetupError as error:  # a read-only cache may hold a later attempt
                    cause = str(error)
                    if plugin and asked == "auto":
                        fallbacks["instance_norm"] = f"Using TensorRT's own InstanceNorm: {cause}"
                    else:
                        fallbacks["precision"] = f"Using FP32, since FP16 failed: {cause}"
                    continue
                if plugin:
                    fallbacks.pop("instance_norm", None)
                return opened, fallbacks
        raise ModelError(cause)
