"""Run the service."""

import argparse
import logging
import signal

from foveate import logs, startup
from foveate.backends import devices
from foveate.commands import flags
from foveate.settings import Settings
from foveate.supervisor import Supervisor

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_settings(parser, Settings.model_fields)


def run(arguments: argparse.Namespace) -> int:
    settings = flags.read_settings(arguments)
    logs.configure(settings.log_format)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a pull cleans up
    chosen = devices.resolve(settings.device)
    settings.workers = settings.workers or startup.count_front_ends(chosen)
    listeners = startup.listen(settings.host, settings.port, settings.workers)
    settings.default_model = startup.prepare_models(settings)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"http://{host}:{listeners[0].getsockname()[1]}"

    with Supervisor(settings, chosen, listeners) as supervisor:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: supervisor.stopping.set())
        startup.want_all(settings, supervisor.state)
        log.info("Starting on %s", url)
        supervisor.watch(lambda summary: log.info("Serving on %s with %s", url, summary))
        log.info("Finishing the accepted requests")
    return 0
