"""Run the service."""

import argparse
import ipaddress
import logging
import os
import resource
import signal
from contextlib import ExitStack

from foveate.api import tls
from foveate.api.grpc import port
from foveate.backends import devices
from foveate.commands import flags
from foveate.launch import pulling, startup
from foveate.launch.supervisor import Supervisor
from foveate.monitoring import logs
from foveate.settings import Settings
from foveate.system import ports

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_settings(parser, Settings.model_fields)


def run(arguments: argparse.Namespace) -> int:
    settings = flags.read_settings(arguments)
    logs.configure(settings.log_format)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a pull cleans up
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    _raise_file_limit()
    scheme = "https" if tls.load(settings) else "http"
    chosen = devices.resolve(settings.device)
    settings.workers = settings.workers or startup.count_front_ends(chosen)
    listeners = startup.listen(settings.host, settings.port, settings.workers)
    address, number = listeners[0].getsockname()[:2]
    url = f"{scheme}://{ports.address(settings.host, number)}"
    warn_if_open(settings, address)

    with ExitStack() as stack:
        if settings.grpc_port is not None:
            holder = stack.enter_context(port.reserve(settings.host, settings.grpc_port))
            settings.grpc_port = holder.getsockname()[1]
            log.info("gRPC is on %s", ports.address(settings.host, settings.grpc_port))
        tls_files = stack.enter_context(tls.copied_to_memory(settings))
        pulling.prepare_models(settings)
        supervisor = stack.enter_context(Supervisor(settings, chosen, listeners, tls_files))
        _stop_on_signals(supervisor)
        startup.ask_for(settings, supervisor.state)
        signal.signal(signal.SIGHUP, lambda *_: startup.reload(settings, supervisor.state))
        log.info("Starting on %s", url)
        supervisor.watch(lambda summary: log.info("Serving on %s with %s", url, summary))
        log.info("Finishing the accepted requests")
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    return 0


def warn_if_open(settings: Settings, address: str) -> None:
    if settings.api_keys or ipaddress.ip_address(address).is_loopback:
        return
    cure = "Set FOVEATE_API_KEYS to require one"
    if "FOVEATE_API_KEY" in os.environ:
        cure = "FOVEATE_API_KEY is set, but only clients read it. Rename it to FOVEATE_API_KEYS"
    log.warning("Anyone who can reach %s may use the service with no key. %s", address, cure)


def _raise_file_limit() -> None:
    """Each connection is an open file, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _stop_on_signals(supervisor: Supervisor) -> None:
    asked = False

    def stop(*_: object) -> None:
        nonlocal asked
        if not asked:  # a second signal can land while the first holds the event's lock
            asked = True
            supervisor.stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
