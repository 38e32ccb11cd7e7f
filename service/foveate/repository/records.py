"""The small TOML files in which the models folder records what was chosen."""

import stat
import tomllib
from pathlib import Path
from typing import TypeVar

import tomli_w
from pydantic import BaseModel, ValidationError

from foveate.errors import ModelError, explain
from foveate.system import durable
from foveate.system.folders import mode_of

Table = TypeVar("Table", bound=BaseModel)


def read_record(path: Path, kind: type[Table]) -> Table:
    """Reads a record. A missing file means that nothing has been chosen."""
    try:
        return kind.model_validate(tomllib.loads(regular(path).read_text("utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        if path.is_symlink():
            raise ModelError(f"{path} is a link that leads nowhere") from None
        return kind()
    except ValidationError as error:
        raise ModelError(f"{path}: {explain(error.errors())}") from None
    except (OSError, ValueError) as error:
        raise ModelError(f"Can't read {path}: {error}") from None


def write_record(path: Path, record: BaseModel) -> None:
    """The record changes whole or not at all. The caller holds the folder's lock."""
    if read_record(path, type(record)) == record:  # so a full disk stops no more than it must
        return
    durable.write_text(path, tomli_w.dumps(record.model_dump(exclude_none=True)))


def regular(path: Path) -> Path:
    """Refuses what is there but is no file, since reading a pipe would never end."""
    if (mode := mode_of(path)) and not stat.S_ISREG(mode):
        raise ModelError(f"{path} is not a file")
    return path
