"""The versions in one model's folder, and which of them are in use.

Version 1 lies in the folder itself, and each later one in a subfolder with its number as the name.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from foveate.repository.records import read_record, write_record
from foveate.system.folders import entries

MANIFEST, GRAPH, LABELS, RECORD = "model.toml", "model.onnx", "labels.txt", "versions.toml"
FIRST = "1"
_NUMBER = re.compile(r"[1-9][0-9]*")


def name_and_version(spelt: str, names: Collection[str]) -> tuple[str, str]:
    """Reads NAME or NAME:VERSION. A folder that was made by hand may have a colon in its name."""
    name, colon, version = spelt.rpartition(":")
    return (name, version) if colon and spelt not in names else (spelt, "")


class Trial(BaseModel):
    """A version that gets a share of the requests, beside the one in use or in its place."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    version: str = Field(pattern=f"^{_NUMBER.pattern}$")
    kind: Literal["shadow", "canary"]
    percent: float = Field(gt=0, le=100)

    def describe(self) -> str:
        return f"{self.kind} on {self.percent:g}% of the requests"

    def objection(self, name: str, tasks: Collection[str]) -> str | None:
        """Why a model with these tasks can't have this trial."""
        if self.kind == "canary" and "embed" in tasks:
            return (
                f"{name} can't have a canary, since the vectors of two versions do not compare. "
                "Serve both, and let clients name a version."
            )
        if self.kind == "shadow" and "stylize" in tasks:
            return f"{name} can't have a shadow, since no rule says when two styles agree."
        return None


class Record(BaseModel):
    """versions.toml, which a model with one version does not need."""

    model_config = ConfigDict(extra="forbid")

    use: list[PositiveInt] = []
    """The versions to serve, the default first."""
    last: PositiveInt = 1
    """The highest number ever given, so that a removed version's is not given again."""
    trial: Trial | None = None


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stored(self) -> list[str]:
        """Lists the stored versions, the oldest first."""
        later = {
            name
            for name in entries(self.folder)
            if _NUMBER.fullmatch(name) and name != FIRST and self._has(f"{name}/{MANIFEST}")
        }
        first = self._has(GRAPH) or (not later and self._has(MANIFEST))
        return sorted(later | {FIRST} if first else later, key=int)

    def folder_of(self, version: str) -> Path:
        return self.folder if version == FIRST else self.folder / version

    def in_use(self) -> list[str]:
        """Lists the versions to serve, the default first. Unless one is chosen, the oldest is."""
        if chosen := self._read().use:
            return list(dict.fromkeys(map(str, chosen)))
        # A version 1 that has lost its graph is broken, which puts no other in its place.
        return [FIRST] if self._has(MANIFEST) else self.stored()[:1] or [FIRST]

    def trial(self) -> Trial | None:
        return self._read().trial

    def last(self) -> int:
        return max([self._read().last, *map(int, self.stored())])

    def choose(self, use: list[str], trial: Trial | None = None) -> None:
        record = Record(use=list(map(int, use)), last=self.last(), trial=trial)
        write_record(self.folder / RECORD, record)

    def reserve(self, number: int) -> None:
        """Sees to it that no number up to this one is given again."""
        use = list(map(int, self.in_use()))
        write_record(self.folder / RECORD, Record(use=use, last=number, trial=self.trial()))

    def _has(self, file: str) -> bool:
        return os.path.lexists(self.folder / file)

    def _read(self) -> Record:
        return read_record(self.folder / RECORD, Record)
