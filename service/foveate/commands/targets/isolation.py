"""Runs files one at a time in a child process, to find one that crashes a decoder."""

import logging
import subprocess
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

from foveate.commands.results import FileResult, Identity
from foveate.commands.targets.base import ANY_PICTURE, Choice, Failure, File, Ranking
from foveate.errors import SetupError
from foveate.settings import Settings
from foveate.system import processes

_TRIES = 2  # one death may be another file's doing, or a signal that was meant for the whole job

log = logging.getLogger(__name__)


class Isolated:
    """The child is started for the first file, and again after each crash."""

    def __init__(
        self, settings: Settings, choice: Choice, identity: Identity, ranking: Ranking
    ) -> None:
        self._job, self._identity = (settings, choice, ranking), identity
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child[0].kill()
            self._reap()

    def ask(self, file: File) -> FileResult | Failure:
        for _ in range(_TRIES):
            if not self._child:
                self._start()
            if answer := self._send(file):
                return answer
            death = self._reap()
        return FileResult(str(file), error=f"It crashes a decoder: run alone, its process {death}.")

    def _start(self) -> None:
        log.info("The last run did not end, so the files that it was at are run one by one")
        self._child = _, connection = processes.spawn_connected(f"{__package__}.child")
        with suppress(EOFError, ConnectionError):
            connection.send(self._job)
            if connection.recv() != self._identity:
                raise SetupError(f"The files of {self._identity} were replaced during the job.")
        if not self._send(ANY_PICTURE):
            raise SetupError(f"A second process can't run {self._identity}: it {self._reap()}.")

    def _send(self, file: File) -> FileResult | Failure | None:
        """Gives None if the child has died."""
        assert self._child
        try:
            self._child[1].send(file)
            answer: FileResult | Failure = self._child[1].recv()
        except (EOFError, ConnectionError):
            return None
        return answer

    def _reap(self) -> str:
        assert self._child
        (process, connection), self._child = self._child, None
        connection.close()
        return processes.describe_exit(process.wait())
