"""The versions in one model's folder, and which of them are in use.

Version 1 lies in the folder itself, and each later one in a subfolder with its number as the name.
"""

import re
import tomllib
from pathlib import Path

import tomli_w
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from foveate.errors import ModelError, explain

MANIFEST, GRAPH, LABELS, RECORD = "model.toml", "model.onnx", "labels.txt", "versions.toml"
FIRST = "1"
_NUMBER = re.compile(r"[1-9][0-9]*")


class Record(BaseModel):
    """versions.toml, which a model with one version does not need."""

    model_config = ConfigDict(extra="forbid")

    use: list[PositiveInt] = []
    """The versions to serve, the default first."""
    last: PositiveInt = 1
    """The highest number ever given, so that a removed version's is not given again."""


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stored(self) -> list[str]:
        """Oldest first."""
        later = self.subfolders()
        # `glob` passes over a folder that we may not read, such as lost+found.
        first = any(self.folder.glob(GRAPH)) or (not later and any(self.folder.glob(MANIFEST)))
        return sorted(later | {FIRST} if first else later, key=int)

    def subfolders(self) -> set[str]:
        names = {path.parent.name for path in self.folder.glob(f"*/{MANIFEST}")}
        return set(filter(_NUMBER.fullmatch, names - {FIRST}))

    def folder_of(self, version: str) -> Path:
        return self.folder if version == FIRST else self.folder / version

    def in_use(self) -> list[str]:
        """The default first. Until someone chooses, it is the oldest."""
        chosen = dict.fromkeys(map(str, self._read().use))
        return list(chosen) or self.stored()[:1] or [FIRST]

    def last(self) -> int:
        return max([self._read().last, *map(int, self.stored())])

    def record(self, use: list[str], last: int, scratch: Path) -> None:
        """Takes effect whole or not at all, if `scratch` is on the same file system."""
        record = Record(use=list(map(int, use)), last=last)
        (scratch / RECORD).write_text(tomli_w.dumps(record.model_dump()), "utf-8")
        (scratch / RECORD).replace(self.folder / RECORD)

    def _read(self) -> Record:
        path = self.folder / RECORD
        try:
            return Record.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        except FileNotFoundError:
            return Record()
        except ValidationError as error:
            raise ModelError(f"{path}: {explain(error.errors())}") from None
        except (OSError, ValueError) as error:
            raise ModelError(f"Can't read {path}: {error}") from None
