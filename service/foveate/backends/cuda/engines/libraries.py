"""Which TensorRT libraries are installed and import, found out in child processes.

A library that crashes on import then harms nothing, and a worker imports only one that has built
an engine.
"""

import importlib.util
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

from foveate import __version__
from foveate.backends.base import EXTRA_SUFFIX, INSTALL_GPU
from foveate.backends.cuda.engines import runtime
from foveate.backends.cuda.engines.runtime import RTX, STANDARD, module_of
from foveate.errors import ModelError, SetupError
from foveate.system import processes

INSTALL_RTX = (
    f'To try TensorRT-RTX, run `pip install ".[rtx{EXTRA_SUFFIX}]"` in the foveate checkout.'
)
_IMPORT_SECONDS = 120


class Library(NamedTuple):
    name: str
    title: str
    """It holds the name and the version, for messages."""

    @property
    def no_plugins(self) -> str | None:
        return "TensorRT-RTX takes no plugins" if self.name == RTX else None

    @property
    def slow_on_three_channels(self) -> bool:
        return self.name == RTX


OWN_KERNELS = Library("foveate", f"foveate {__version__}")
"""Takes a library's place for a style that our kernels run with no engine."""


class Preference(NamedTuple):
    libraries: list[Library]
    """They are tried in this order."""
    fallback: str | None
    """It says why an installed library is not among them."""
    advice: str
    """It tells the user what to try if they all fail."""


def choose(setting: str) -> Preference:
    """Raises SetupError if the setting leaves no library that imports."""
    allowed = [STANDARD, RTX] if setting == "auto" else [setting]
    installed = [name for name in allowed if importlib.util.find_spec(module_of(name))]
    libraries, faults = [], []
    for name in installed:
        try:
            libraries.append(Library(name, _import_in_a_child([name])))
        except ImportError as error:
            faults.append(f"{name} does not import ({error})")
    advice = INSTALL_RTX if setting == "auto" and installed == [STANDARD] else ""
    if not libraries:
        cause = " and ".join(faults) or f"{allowed[0]} is not installed"
        cure = advice or (INSTALL_RTX if setting == RTX else INSTALL_GPU)
        raise SetupError(f"A GPU is present, but {cause}. {cure}")
    demoted = libraries[0].name != installed[0]
    fallback = f"Using {libraries[0].title}, since {faults[0]}" if demoted else None
    return Preference(libraries, fallback, advice)


def check_can_join(name: str) -> None:
    """Raises ModelError if importing this library beside the other one would fail."""
    other = {STANDARD: RTX, RTX: STANDARD}.get(name)
    if other and sys.modules.get(module_of(other)) and not sys.modules.get(module_of(name)):
        try:
            _import_in_a_child([other, name])
        except ImportError as error:
            raise ModelError(
                f"{name} can't join {other} in one process ({error}). Pass --runtime {name}"
            ) from None


def _import_in_a_child(names: Sequence[str]) -> str:
    """Imports them in this order, and gives the last one's title. Raises ImportError."""
    command = [sys.executable, "-P", "-m", runtime.__name__, *names]
    try:
        child = subprocess.run(
            command, capture_output=True, errors="replace", timeout=_IMPORT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ImportError(f"it hung for {_IMPORT_SECONDS} s") from None
    if child.returncode == 0:
        return child.stdout.splitlines()[-1]
    complaints = child.stderr.strip().splitlines()
    if child.returncode > 0 and complaints:
        raise ImportError(complaints[-1])
    raise ImportError(f"it {processes.describe_exit(child.returncode)}")
