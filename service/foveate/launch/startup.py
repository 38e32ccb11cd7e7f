"""What the supervisor decides for a service: the port, the models and the defaults."""

import logging
import socket
import threading
from collections.abc import Mapping

from foveate.channel.state import SharedState
from foveate.errors import SetupError
from foveate.launch import pulling
from foveate.lifecycle.rollouts import Rollouts
from foveate.repository.defaults import TASK_NAMES
from foveate.repository.store import Store
from foveate.settings import Settings
from foveate.system import ports
from foveate.system.cores import cpu_quota
from foveate.tasks import TASKS

Models = Mapping[str, tuple[str, ...]]
"""It maps names to the versions to serve in place of those in use."""

_BACKLOG = 4096
_FRONT_ENDS_PER_GPU = 10

log = logging.getLogger(__name__)


def count_front_ends(devices: list[str]) -> int:
    """A GPU needs many front ends to feed it. On a CPU, the model needs the cores more."""
    if devices[0].startswith("cpu"):
        return max(1, cpu_quota() // 8)
    return max(1, min(cpu_quota() * 3 // 4, _FRONT_ENDS_PER_GPU * len(devices)))


def listen(host: str, port: int, count: int) -> list[socket.socket]:
    """Opens a socket for each front end, so that the kernel spreads connections evenly."""
    with ports.taking(host, port, "--host and --port") as (family, port):
        return [
            socket.create_server((host, port), family=family, backlog=_BACKLOG, reuse_port=True)
            for _ in range(count)
        ]


def ask_for(settings: Settings, state: SharedState, models: Models | None = None) -> None:
    """Has the service serve these, or else the whole folder."""
    store = Store(settings.models)
    _, present = state.ask(Rollouts.models)
    defaults = store.defaults(settings.default_model, list(models or ()), present)
    models = models or dict.fromkeys(store.names(), ())
    defaults = state.ask(Rollouts.serve, models, defaults)
    for task in TASK_NAMES:
        if task not in defaults and (names := {*store.names_for(task)} & {*models}):
            log.warning(
                "There is no default %s, so requests must name one of: %s. "
                "Choose with `foveate use NAME --default`",
                TASKS[task].noun,
                ", ".join(sorted(names)),
            )


def reload(settings: Settings, state: SharedState) -> None:
    """Makes a running service follow the models folder. A signal handler may call this."""
    # On a thread, since the interrupted code may hold a lock, and the disk may hang.
    threading.Thread(target=_reload, args=[settings, state], daemon=True).start()


def _reload(settings: Settings, state: SharedState) -> None:
    pulling.log_skipped(Store(settings.models))
    # A folder that is briefly out of reach must not empty the service.
    if not Store(settings.models).names():
        log.error("Not reloading: %s holds no model", settings.models)
        return
    log.info("Reloading %s", settings.models)
    try:
        ask_for(settings, state)
    except SetupError as error:
        log.error("Not reloading: %s", error)
