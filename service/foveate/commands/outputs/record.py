"""What made a job's output. It lies beside the output, so that `--resume` adds only its like."""

import json
import shlex
import zlib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from foveate.commands.results import Identity
from foveate.errors import SetupError
from foveate.system import durable

Options = dict[str, str | int | float | None]

_CHECKED_BYTES = 2**16


def _this_boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Run(BaseModel):
    """One run of a job, from its start until it ends or stops."""

    in_flight: int
    """How many files this process may be decoding at a time, any of which might crash it."""
    boot: str = Field(default_factory=_this_boot)
    """Linux makes up this name each time that the machine starts."""

    @property
    def was_before_a_restart(self) -> bool:
        return self.boot != _this_boot()


class JobRecord(BaseModel):
    command: str
    model: str
    version: str
    digest: str | None
    options: Options
    """The keys are the options' flags."""
    size: int = 0
    """So many bytes of the output are whole results, and are known to be on the disk."""
    checksum: int | None = None
    """The output's first bytes have this checksum. Release 0.3.0 kept none."""
    folders: dict[int, str] = {}
    """Each run's working folder, by the number of the first result that the run wrote."""
    unfinished: Run | None = None
    """The last run, unless that came to its end or was stopped with Ctrl-C."""

    @staticmethod
    def path_beside(output: Path) -> Path:
        real = output.resolve()
        return real.parent / f"{real.name}.job.json"

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except ValueError:
            raise SetupError(f"Can't resume: the job's record, {path}, is damaged.") from None

    def write(self, path: Path) -> None:
        durable.write_text(path, json.dumps(self.model_dump(), indent=2) + "\n")

    @property
    def identity(self) -> Identity:
        return Identity(self.model, self.version, self.digest)

    def covering(self, output: Path, size: int) -> Self:
        """Makes a record for the first `size` bytes of an output."""
        with output.open("rb") as file:
            checksum = zlib.crc32(file.read(min(size, _CHECKED_BYTES)))
        return self.model_copy(update={"size": size, "checksum": checksum})

    def describes(self, output: Path) -> bool:
        """It does not if another file has since been given the output's name."""
        return self.checksum in (None, self.covering(output, self.size).checksum)

    def check_follows(self, earlier: Self) -> None:
        """Results of two models, or with two sets of options, can't be compared."""
        if self.command_line() != earlier.command_line():
            raise SetupError(
                f"The results so far are from `{earlier.command_line()}`, and this job is "
                f"`{self.command_line()}`. Give the same flags to go on, or another --output."
            )
        if earlier.digest not in (None, self.digest):
            raise SetupError(
                f"The files of {self.identity} have changed since the results so far were made. "
                "Put the old ones back to go on, or give another --output."
            )

    def command_line(self) -> str:
        words = [self.command, "--model", self.model, "--model-version", self.version]
        for flag, value in sorted(self.options.items()):
            if value is not None:
                words += [flag, str(value)]
        return shlex.join(words)
